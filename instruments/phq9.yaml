name: phq9
title: Patient Health Questionnaire (PHQ-9)
citation: "Kroenke, K., Spitzer, R. L., & Williams, J. B. (2001). The PHQ-9: Validity of a brief depression severity measure. Journal of General Internal Medicine, 16(9), 606-613. https://doi.org/10.1046/j.1525-1497.2001.016009606.x"
licence: No permission is required to reproduce, translate, display or distribute it (Pfizer).
redistribute: true
instructions: "Over the last 2 weeks, how often have you been bothered by any of the following problems?"
options:
  0: Not at all
  1: Several days
  2: More than half the days
  3: Nearly every day
items:
  - {id: Q1, subscale: depression, text: "Little interest or pleasure in doing things"}
  - {id: Q2, subscale: depression, text: "Feeling down, depressed, or hopeless"}
  - {id: Q3, subscale: depression, text: "Trouble falling or staying asleep, or sleeping too much"}
  - {id: Q4, subscale: depression, text: "Feeling tired or having little energy"}
  - {id: Q5, subscale: depression, text: "Poor appetite or overeating"}
  - {id: Q6, subscale: depression, text: "Feeling bad about yourself - or that you are a failure or have let yourself or your family down"}
  - {id: Q7, subscale: depression, text: "Trouble concentrating on things, such as reading the newspaper or watching television"}
  - {id: Q8, subscale: depression, text: "Moving or speaking so slowly that other people could have noticed? Or the opposite - being so fidgety or restless that you have been moving around a lot more than usual"}
  - {id: Q9, subscale: depression, text: "Thoughts that you would be better off dead or of hurting yourself in some way"}
