# FLOWS is the folder with your flow files, where runs are written too; OWNER is who owns them.
#   FLOWS=~/flows OWNER=$(id -u):$(id -g) docker compose -f docker/compose.yaml run --rm gpu bench day.csv
x-common: &common
  user: ${OWNER:-1000:1000}
  network_mode: none
  volumes:
    - ${FLOWS:-..}:/data
    - cache:/cache

services:
  cpu:
    <<: *common
    image: gpu-ids:cpu
    build:
      context: ..
      dockerfile: docker/cpu.Dockerfile
  gpu:
    <<: *common
    image: gpu-ids:gpu
    build:
      context: ..
      dockerfile: docker/gpu.Dockerfile
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  cache:
