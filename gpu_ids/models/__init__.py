"""Classifiers, a file each. The class named here defines the options, and is the reference."""

from gpu_ids.models.base import Model
from gpu_ids.models.forest import RandomForest
from gpu_ids.models.kmeans import KMeans
from gpu_ids.models.knn import KNN
from gpu_ids.models.majority import Majority
from gpu_ids.models.naive_bayes import NaiveBayes
from gpu_ids.models.som import SOM

MODELS: dict[str, type[Model]] = {
    "random-forest": RandomForest,
    "knn": KNN,
    "kmeans": KMeans,
    "som": SOM,
    "naive-bayes": NaiveBayes,
    "majority": Majority,
}
