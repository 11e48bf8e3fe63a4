"""The built-in classifiers.

``MODELS`` maps each name to its reference implementation, which declares the options. Faster
backends subclass it.
"""

from gpu_ids.models.base import Model
from gpu_ids.models.boosting import AdaBoost, LogitBoost
from gpu_ids.models.cluster_vote import ClusterVote
from gpu_ids.models.forest import ExtraTrees, RandomForest
from gpu_ids.models.isolation_forest import IsolationForest
from gpu_ids.models.kmeans import KMeans
from gpu_ids.models.knn import KNN
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.models.logistic import Logistic
from gpu_ids.models.majority import Majority
from gpu_ids.models.mlp import MLP
from gpu_ids.models.naive_bayes import NaiveBayes
from gpu_ids.models.one_feature import BayesGaussian, BayesLogistic
from gpu_ids.models.som import SOM
from gpu_ids.models.stacking import Stacking
from gpu_ids.models.svm import SVM
from gpu_ids.models.trees import C45, DecisionTree, RandomTree
from gpu_ids.models.xgboost import XGBoost

MODELS: dict[str, type[Model]] = {
    "random-forest": RandomForest,
    "knn": KNN,
    "kmeans": KMeans,
    "som": SOM,
    "naive-bayes": NaiveBayes,
    "majority": Majority,
    "decision-tree": DecisionTree,
    "logistic": Logistic,
    "svm": SVM,
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "extra-trees": ExtraTrees,
    "mlp": MLP,
    "isolation-forest": IsolationForest,
    "cluster-vote": ClusterVote,
    "c45": C45,
    "random-tree": RandomTree,
    "adaboost": AdaBoost,
    "logitboost": LogitBoost,
    "stacking": Stacking,
    "bayes-logistic": BayesLogistic,
    "bayes-gaussian": BayesGaussian,
}
