"""Every decision about whether a subset is good enough.

The study, its search, the ``auto`` selector and ``export`` all ask this package. ``rule`` says what
"level" means, ``comparison`` applies it to two detectors' scores, ``verdict`` adds the confidence
bounds, ``threshold`` sets a deployed threshold, and ``choice`` picks what to recommend.
"""
