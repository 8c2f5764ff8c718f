# Writes models.csv and models.json: written models, a bifactor model and partial invariance, by
# lavaan and semTools. Run `Rscript make_models.R` in this folder.
suppressMessages({library(lavaan); library(semTools); library(jsonlite)})
set.seed(20)
n <- 900
later <- rep(c(0, 1), each = n / 2)
general <- rnorm(n, 0.4 * later)
own <- matrix(rnorm(3 * n), n)[, rep(1:3, each = 4)]
y <- outer(general, rep(c(.7, .5, .6, .45), 3)) +
  own * rep(c(.35, .6, .45, .55, .6, .4, .5, .45, .45, .5, .6, .4), each = n) +
  matrix(rnorm(12 * n, 0, .6), n)
y[, c(2, 6)] <- y[, c(2, 6)] + rnorm(n, 0, .25)
y[, 3] <- y[, 3] + 0.5 * later
y <- as.data.frame(matrix(findInterval(y, c(-1.1, -.3, .5, 1.3)) + 1, n))
names(y) <- paste0("q", 1:12)
y$group <- c("a", "b")[later + 1]
write.csv(y, "models.csv", row.names = FALSE, quote = FALSE)
# The tests make the same gaps.
gappy <- y
gappy$q2[y$q1 >= 4 & seq_len(n) %% 2 == 0] <- NA
gappy$q7[seq_len(n) %% 9 == 0] <- NA

three <- "f1 =~ q1 + q2 + q3 + q4\nf2 =~ q5 + q6 + q7 + q8\nf3 =~ q9 + q10 + q11 + q12\n"
models <- list(
  three = three,
  written = paste0(
    "f1 =~ q1 + a*q2 + a*q3 + q4 + q5  # a cross-loading\nf2 =~ NA*q5 + q6 +\n  q7 + q8\n",
    "f3 =~ q9 + 0.9*q10 + q11 + q12; f2 ~~ 1*f2\nq2 ~~ q6\ng =~ f1 + f2 + f3"),
  looser = paste0(three, "q2 ~~ q6\nf1 =~ q5"),
  means = paste0(three, "g =~ f1 + f2 + f3\nq1 ~ 0*1\ng ~ 1\nq5 + q6 ~ i*1\nq7 ~~ v*q7; q8 ~~ v*q8"),
  groups = paste0(
    "f1 =~ q1 + c(a, a)*q2 + c(b1, b2)*q3 + q4\nf2 =~ q5 + q6 + c(1, NA)*q7 + q8\n",
    "f3 =~ q9 + q10 + q11 + q12\nq2 ~~ c(0, NA)*q6"),
  bifactor = paste0(three, "general =~ ", paste0("q", 1:12, collapse = " + ")),
  acquiescence = paste0(
    three, "acquiescence =~ ", paste0(rep(c(1, -1), 6), "*q", 1:12, collapse = " + "),
    "\nacquiescence ~~ NA*acquiescence + 0*f1 + 0*f2 + 0*f3"))

fitted <- function(model, estimator, data = y, ...) suppressWarnings(
  cfa(models[[model]], data, estimator = estimator, ordered = estimator == "WLSMV", ...))
keys <- c("chisq", "df", "cfi", "rmsea", "srmr", "chisq.scaled", "cfi.scaled", "rmsea.scaled")
summarised <- function(fit) {
  rows <- parameterEstimates(fit)
  standard <- standardizedSolution(fit)
  rows$std <- standard$est.std
  rows$std_se <- standard$se
  if (is.null(rows$group)) rows$group <- 1
  rows <- subset(rows, op %in% c("=~", "~~", "~1") & se > 0)
  all <- unclass(fitMeasures(fit))
  list(fit = as.list(all[intersect(keys, names(all))]),
       parameters = unname(as.list(rows[c("group", "lhs", "op", "rhs", "est", "se", "std", "std_se")])))
}
indices <- function(fit) head(modindices(fit, sort. = TRUE), 8)[c("lhs", "op", "rhs", "mi", "epc", "sepc.all")]
difference <- function(a, b) {
  test <- lavTestLRT(a, b)
  list(chisq = test[2, "Chisq diff"], df = test[2, "Df diff"])
}
found <- list(versions = c(format(packageVersion("lavaan")), format(packageVersion("semTools"))),
              syntax = models)
for (estimator in c("ML", "MLR", "WLSMV")) {
  written <- fitted("written", estimator)
  bifactor <- fitted("bifactor", estimator, std.lv = TRUE, orthogonal = TRUE)
  found[[estimator]] <- list(
    written = summarised(written), indices = indices(fitted("three", estimator)),
    groups = summarised(fitted("groups", estimator, group = "group")),
    nested = difference(fitted("three", estimator), fitted("looser", estimator)),
    bifactor = summarised(bifactor),
    omega_hierarchical = as.list(unlist(compRelSEM(bifactor, obs.var = FALSE))))
}
found$MLR$means <- summarised(fitted("means", "MLR"))
found$MLR$gaps <- summarised(fitted("written", "MLR", gappy, missing = "ml"))
found$MLR$gap_indices <- indices(fitted("three", "MLR", gappy, missing = "ml"))
found$MLR$acquiescence <- summarised(fitted("acquiescence", "MLR", std.lv = TRUE))
found$MLR$metric <- summarised(fitted("looser", "MLR", group = "group", group.equal = "loadings"))

equal <- c("loadings", "intercepts")
scalar <- fitted("three", "ML", group = "group", group.equal = equal, std.lv = TRUE)
label <- subset(parTable(scalar), lhs == "q3" & op == "~1" & group == 1)$plabel
found$ML$score <- subset(lavTestScore(scalar)$uni, lhs == label)$X2
for (estimator in c("ML", "MLR")) found[[estimator]]$partial <- summarised(fitted(
  "three", estimator, group = "group", group.equal = equal, group.partial = "q3~1", std.lv = TRUE))
ordinal <- measEq.syntax(
  three, data = y, ordered = names(y)[1:12], group = "group", ID.cat = "Wu", ID.fac = "std.lv",
  group.equal = c("thresholds", equal), group.partial = "q3~1", return.fit = TRUE)
found$WLSMV$partial <- summarised(ordinal)
write(toJSON(found, auto_unbox = TRUE, digits = I(7), na = "null"), "models.json")
