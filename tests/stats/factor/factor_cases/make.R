# Simulates answers.csv and writes R's values for it to expected.json.
# Run in this folder: Rscript make.R
suppressMessages({library(lavaan); library(semTools); library(psych); library(GPArotation)
                  library(sirt); library(jsonlite)})
set.seed(7)
items <- paste0("x", 1:8)
factor_of <- rep(1:2, each = 4)
draw <- function(n, group, means, sds, loadings) {
  eta <- matrix(rnorm(2 * n), n) %*% chol(matrix(c(1, .4, .4, 1), 2))
  eta <- sweep(sweep(eta, 2, sds, "*"), 2, means, "+")
  y <- sweep(eta[, factor_of], 2, loadings, "*") + .65 * matrix(rnorm(8 * n), n)
  y <- sapply(1:8, function(j) findInterval(y[, j], c(-1, -.1, .8) + (j - 4) / 20) + 1)
  data.frame(group, setNames(as.data.frame(y), items))
}
loadings <- c(.8, .7, .6, .75, .7, .8, .65, .55)
d <- rbind(draw(220, "a", c(0, 0), c(1, 1), loadings),
           draw(180, "b", c(.3, -.2), c(1.1, .9), loadings),
           draw(150, "c", c(-.2, .2), c(.9, 1), replace(loadings, 2, .35)))
write.csv(d, "answers.csv", row.names = FALSE, quote = FALSE)
y <- d[items]
model <- "f1 =~ x1 + x2 + x3 + x4\nf2 =~ x5 + x6 + x7 + x8"

describe <- function(fit) {
  table <- parTable(fit)
  standard <- standardizedSolution(fit)
  pick <- function(rows, column, from = table) from[[column]][rows]
  latent <- table$op == "~~" & table$lhs == "f1" & table$rhs == "f2"
  means <- table$op == "~1" & table$lhs %in% c("f1", "f2")
  list(fit = as.list(unclass(fitMeasures(fit))),
       loadings = pick(table$op == "=~", "est"), loadings_se = pick(table$op == "=~", "se"),
       std_loadings = pick(standard$op == "=~", "est.std", standard),
       std_loadings_se = pick(standard$op == "=~", "se", standard),
       thresholds = pick(table$op == "|", "est"), thresholds_se = pick(table$op == "|", "se"),
       covariances = I(pick(latent, "est")), covariances_se = I(pick(latent, "se")),
       means = pick(means, "est"), means_se = pick(means, "se"))
}
ladder <- function(fits) {
  steps <- lapply(2:length(fits), function(i) {
    test <- lavTestLRT(fits[[i - 1]], fits[[i]])
    list(chisq = test[2, "Chisq diff"], df = test[2, "Df diff"], p = test[2, "Pr(>Chisq)"])
  })
  list(models = lapply(fits, describe), differences = setNames(steps, names(fits)[-1]))
}
normal <- function(estimator) ladder(lapply(
  list(configural = "", metric = "loadings", scalar = c("loadings", "intercepts")),
  function(equal) cfa(model, d, group = "group", std.lv = TRUE, estimator = estimator,
                      group.equal = equal)))
ordinal <- ladder(lapply(
  list(configural = "configural", thresholds = "thresholds",
       metric = c("thresholds", "loadings"), scalar = c("thresholds", "loadings", "intercepts")),
  function(equal) {
    syntax <- measEq.syntax(model, data = d, ordered = items, group = "group", ID.fac = "std.lv",
                            ID.cat = "Wu.Estabrook.2016", parameterization = "delta",
                            group.equal = equal)
    cfa(as.character(syntax), d, ordered = items, group = "group")
  }))

r <- lavCor(y, ordered = items)
class(r) <- "matrix"
efa <- function(method, rotation) {
  plain <- unclass(fa(r, 2, fm = method, rotate = "none")$loadings)
  turned <- switch(rotation, oblimin = oblimin(plain), geomin = geominQ(plain),
                   varimax = Varimax(plain, normalize = TRUE), quartimax = quartimax(plain))
  list(method = method, rotation = rotation, loadings = unclass(turned$loadings),
       phi = if (is.null(turned$Phi)) diag(2) else turned$Phi)
}
one <- paste("f =~", paste(items[1:4], collapse = " + "))
omegas <- function(...) as.list(
  suppressWarnings(semTools::reliability(cfa(one, y, std.lv = TRUE, ...)))[, 1])
detect <- function(...) {
  capture.output(found <- conf.detect(y, itemcluster = factor_of, progress = FALSE, ...))
  as.list(setNames(found$detect$unweighted, rownames(found$detect)))
}
packages <- c("lavaan", "semTools", "psych", "GPArotation", "sirt")
write_json(list(
  versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
  cfa = list(ML = describe(cfa(model, y, std.lv = TRUE)),
             MLR = describe(cfa(model, y, std.lv = TRUE, estimator = "MLR")),
             WLSMV = describe(cfa(model, y, std.lv = TRUE, ordered = items))),
  invariance = list(ML = normal("ML"), MLR = normal("MLR"), WLSMV = ordinal),
  polychoric = r,
  efa = list(efa("minres", "oblimin"), efa("minres", "varimax"), efa("ml", "geomin"),
             efa("ml", "quartimax")),
  reliability = list(ml = omegas(), wlsmv = omegas(ordered = items[1:4])),
  detect = list(mean = detect(score = rowMeans(y)),
                sum = detect(score = rowSums(y), use_sum_score = TRUE, smooth = FALSE))
), "expected.json", auto_unbox = TRUE, digits = I(8), na = "null")
