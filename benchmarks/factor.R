# The R side of factor.py. Arguments: the folder that holds answers.csv, groups.csv,
# rows.csv and model.lav.
suppressMessages({library(lavaan); library(semTools); library(jsonlite)})
folder <- commandArgs(TRUE)[1]
y <- read.csv(file.path(folder, "answers.csv"))
rows <- as.matrix(read.csv(file.path(folder, "rows.csv"), header = FALSE))
cpu <- function(job) {
  time <- system.time(value <- job)
  list(seconds = time[["user.self"]] + time[["sys.self"]], value = value)
}
factor_of <- function(k) paste0("f", k, " =~ ", paste(names(y)[14 * (k - 1) + 1:14], collapse = "+"))
invisible(cfa("f =~ q1 + q2 + q3 + q4", y, ordered = TRUE))  # Loads the code before any timing.

wlsmv <- cpu({
  fit <- cfa(paste(sapply(1:3, factor_of), collapse = "\n"), y, std.lv = TRUE, ordered = TRUE)
  table <- subset(parTable(fit), op == "=~")
  list(loadings = table$est, se = table$se, fit = as.list(unclass(fitMeasures(fit))))
})

# Each job gives what Panelist's does: the fit, standardised estimates, and the job's own results.
three_factors <- paste(sapply(1:3, factor_of), collapse = "\n")
reported <- function(fit) {
  standardizedSolution(fit)
  list(chisq = fitMeasures(fit)[["chisq.scaled"]])
}
written <- function(...) cpu({
  fit <- cfa(readLines(file.path(folder, "model.lav")), y, ...)
  modindices(fit)
  reported(fit)
})
models <- list(`syntax, MLR` = written(estimator = "MLR"), `syntax, WLSMV` = written(ordered = TRUE))
models$`bifactor, MLR` <- cpu({
  model <- paste(three_factors, "\ngeneral =~", paste(names(y), collapse = "+"))
  fit <- cfa(model, y, std.lv = TRUE, orthogonal = TRUE, estimator = "MLR")
  c(reported(fit), omega = unlist(compRelSEM(fit, obs.var = FALSE))[["general"]])
})
halves <- read.csv(file.path(folder, "groups.csv"))
models$`partial, MLR` <- cpu({
  level <- function(...) cfa(three_factors, halves, group = "half", std.lv = TRUE, estimator = "MLR", ...)
  equal <- c("loadings", "intercepts")
  fits <- list(level(), level(group.equal = "loadings"), fit <- level(group.equal = equal))
  lapply(fits, reported)
  freed <- c()
  repeat {
    tests <- suppressWarnings(lavTestScore(fit))$uni
    if (min(tests$p.value) * 84 >= 0.05) break
    row <- subset(parTable(fit), plabel == tests$lhs[which.max(tests$X2)])
    freed <- c(freed, paste0(row$lhs, row$op, row$rhs))
    fit <- level(group.equal = equal, group.partial = freed)
  }
  reported(fit)
})

# A bootstrap needs no standard errors or tests, so lavaan is spared them.
lean <- function(x, ...) cfa(factor_of(1), x, std.lv = TRUE, se = "none", test = "none", ...)
replicates <- function(job) cpu(t(apply(rows, 1, function(r) job(y[r, 1:14]))))
alpha_of <- function(m) nrow(m) / (nrow(m) - 1) * (1 - sum(diag(m)) / sum(m))
omegas <- function(fit) suppressMessages(suppressWarnings(semTools::reliability(fit)))[, 1]
three <- replicates(function(x) {
  found <- omegas(lean(x))
  c(found[["alpha"]], alpha_of(lavCor(x, ordered = TRUE)), found[["omega"]])
})
every <- replicates(function(x) {
  ml <- omegas(lean(x))
  dwls <- omegas(lean(x, ordered = TRUE))
  c(ml[["alpha"]], dwls[["alpha.ord"]], ml[["omega"]], ml[["omega3"]], dwls[c("omega", "omega3")])
})
cat(toJSON(c(models, list(version = format(packageVersion("lavaan")), wlsmv = wlsmv, three = three,
                        every = every)), auto_unbox = TRUE, digits = NA, na = "null"))
