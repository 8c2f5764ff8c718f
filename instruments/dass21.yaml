# Totals are plain sums. The manual doubles them for comparison with DASS-42 norms.
name: dass21
title: Depression Anxiety Stress Scales, short form (DASS-21)
citation: "Lovibond, S. H., & Lovibond, P. F. (1995). Manual for the Depression Anxiety Stress Scales (2nd ed.). Psychology Foundation of Australia."
licence: Public domain. Its authors ask that no app open to the public administer it or give respondents automatic feedback.
redistribute: true
instructions: "Please read each statement and indicate how much the statement applied to you over the past week. There are no right or wrong answers. Do not spend too much time on any statement."
options:
  0: Did not apply to me at all
  1: Applied to me to some degree, or some of the time
  2: Applied to me to a considerable degree, or a good part of time
  3: Applied to me very much, or most of the time
items:
  - {id: Q1, subscale: stress, text: "I found it hard to wind down"}
  - {id: Q2, subscale: anxiety, text: "I was aware of dryness of my mouth"}
  - {id: Q3, subscale: depression, text: "I couldn't seem to experience any positive feeling at all"}
  - {id: Q4, subscale: anxiety, text: "I experienced breathing difficulty (eg, excessively rapid breathing, breathlessness in the absence of physical exertion)"}
  - {id: Q5, subscale: depression, text: "I found it difficult to work up the initiative to do things"}
  - {id: Q6, subscale: stress, text: "I tended to over-react to situations"}
  - {id: Q7, subscale: anxiety, text: "I experienced trembling (eg, in the hands)"}
  - {id: Q8, subscale: stress, text: "I felt that I was using a lot of nervous energy"}
  - {id: Q9, subscale: anxiety, text: "I was worried about situations in which I might panic and make a fool of myself"}
  - {id: Q10, subscale: depression, text: "I felt that I had nothing to look forward to"}
  - {id: Q11, subscale: stress, text: "I found myself getting agitated"}
  - {id: Q12, subscale: stress, text: "I found it difficult to relax"}
  - {id: Q13, subscale: depression, text: "I felt down-hearted and blue"}
  - {id: Q14, subscale: stress, text: "I was intolerant of anything that kept me from getting on with what I was doing"}
  - {id: Q15, subscale: anxiety, text: "I felt I was close to panic"}
  - {id: Q16, subscale: depression, text: "I was unable to become enthusiastic about anything"}
  - {id: Q17, subscale: depression, text: "I felt I wasn't worth much as a person"}
  - {id: Q18, subscale: stress, text: "I felt that I was rather touchy"}
  - {id: Q19, subscale: anxiety, text: "I was aware of the action of my heart in the absence of physical exertion (eg, sense of heart rate increase, heart missing a beat)"}
  - {id: Q20, subscale: anxiety, text: "I felt scared without any good reason"}
  - {id: Q21, subscale: depression, text: "I felt that life was meaningless"}
