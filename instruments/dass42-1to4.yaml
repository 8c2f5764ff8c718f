# The DASS-42 coded 1 to 4, as PhDGPT and OpenPsychometrics code it. Each total is 14 higher.
name: dass42-1to4
extends: dass42
title: Depression Anxiety Stress Scales (DASS-42), coded 1 to 4
citation: "Lovibond, S. H., & Lovibond, P. F. (1995). Manual for the Depression Anxiety Stress Scales (2nd ed.). Psychology Foundation of Australia."
licence: Public domain. Its authors ask that no app open to the public administer it or give respondents automatic feedback.
options:
  1: Did not apply to me at all
  2: Applied to me to some degree, or some of the time
  3: Applied to me to a considerable degree, or a good part of time
  4: Applied to me very much, or most of the time
