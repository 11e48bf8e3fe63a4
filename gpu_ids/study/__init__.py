"""Run a study, from its flows to its ``Run``.

A study fits each model on each feature selection in each fold. One such fit and test is a *cell*.
Cells, and the cleaning and selection that they need, are the *units* of work. Read in this order:

    runner     reads the flows, starts the workers and stores the run
    method     the steps of a study: first round, verdicts, search, recommendation
    workbench  runs and judges whatever those steps ask for
    plan       what each unit needs, and its outcome
    schedule   hands units to the workers
    units      the work itself
"""
