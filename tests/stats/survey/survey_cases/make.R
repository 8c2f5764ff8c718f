# Writes poll.csv and survey.json. Run it in this folder.
suppressMessages({library(survey); library(jsonlite)})
set.seed(19)
n <- 90
people <- data.frame(
  persona_id = sprintf("p%02d", 1:n),
  sex = sample(c("f", "m"), n, TRUE, c(.6, .4)),
  age = sample(c("young", "middle", "old"), n, TRUE, c(.45, .35, .2)),
  w = round(exp(rnorm(n, 0, .4)), 3))
lean <- 1.2 * (people$age == "old") - .6 * (people$sex == "f") + rnorm(n, 0, .6)
rows <- people[rep(1:n, each = 2), ]
for (item in c("Q1", "Q2")) rows[[item]] <- 1 + findInterval(rep(lean, each = 2) + rnorm(2 * n, 0, .6), c(-.6, .4))
rows$Q2[1:12] <- NA
write.csv(rows, "poll.csv", row.names = FALSE, quote = FALSE, na = "")

margins <- list(data.frame(sex = c("f", "m"), Freq = c(.5, .5)),
                data.frame(age = c("young", "middle", "old"), Freq = c(.3, .4, .3)))
raked <- function(design) rake(design, list(~sex, ~age), margins, control = list(maxit = 1000, epsilon = 1e-13))
shares <- function(design) lapply(c(Q1 = "Q1", Q2 = "Q2"), function(item) {
  found <- svymean(reformulate(sprintf("factor(%s)", item)), design, na.rm = TRUE)
  list(shares = unname(coef(found)), se = unname(SE(found)))
})
weighted <- svydesign(~persona_id, weights = ~w, data = rows)
equal <- svydesign(~persona_id, weights = rep(1, 2 * n), data = rows)
totals <- subset(update(weighted, total = Q1 + Q2), !is.na(Q2))
write_json(list(
  survey = as.character(packageVersion("survey")),
  weighted = shares(weighted), raked = shares(raked(equal)), raked_from_w = shares(raked(weighted)),
  raked_old = shares(subset(raked(equal), age == "old")),
  beta = as.vector(confint(svyciprop(~I(Q1 == 3), weighted, method = "beta"))),
  total = list(mean = unname(coef(svymean(~total, totals))), variance = unname(coef(svyvar(~total, totals))),
               quartiles = unname(coef(svyquantile(~total, totals, c(.25, .5, .75), ci = FALSE))))
), "survey.json", auto_unbox = TRUE, digits = I(12))
