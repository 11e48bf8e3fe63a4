"""Every decision about whether a subset of the features is good enough.

A subset is compared with the *baseline*: the same model on all features. The study, its search, the
``auto`` selector and ``export`` all ask this package. "Verdicts" in docs/method.md explains the
method.

    rule        the limits on a subset's errors; errors within them are "level"
    roc         one ROC curve for all the fits of a detector
    bounds      confidence bounds on recall
    classes     recall on each attack class
    verdict     the non-inferiority test
    comparison  all of the above, applied to two detectors' scores
    threshold   the threshold of a deployed model
    choice      which model and subset to recommend
    ranks       tests for several methods on several data sets
"""
