name: gad7
title: Generalized Anxiety Disorder scale (GAD-7)
citation: "Spitzer, R. L., Kroenke, K., Williams, J. B., & Lowe, B. (2006). A brief measure for assessing generalized anxiety disorder: The GAD-7. Archives of Internal Medicine, 166(10), 1092-1097. https://doi.org/10.1001/archinte.166.10.1092"
licence: No permission is required to reproduce, translate, display or distribute it (Pfizer).
redistribute: true
instructions: "Over the last 2 weeks, how often have you been bothered by the following problems?"
options:
  0: not at all
  1: several days
  2: more than half the days
  3: nearly every day
items:
  - {id: Q1, subscale: anxiety, text: "Feeling nervous, anxious or on edge"}
  - {id: Q2, subscale: anxiety, text: "Not being able to stop or control worrying"}
  - {id: Q3, subscale: anxiety, text: "Worrying too much about different things"}
  - {id: Q4, subscale: anxiety, text: "Trouble relaxing"}
  - {id: Q5, subscale: anxiety, text: "Being so restless that it is hard to sit still"}
  - {id: Q6, subscale: anxiety, text: "Becoming easily annoyed or irritable"}
  - {id: Q7, subscale: anxiety, text: "Feeling afraid as if something awful might happen"}
