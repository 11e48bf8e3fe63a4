from gpu_ids.cli import main

main()
