"""How often are verdicts and recommendations wrong? ``python -m benchmarks.calibration``

Whole studies are run on many samples of a population. The truth comes from the rows that a sample
left over, by scikit-learn's ROC curve.
"""
