# The R side of factor.py. Arguments: the folder that holds answers.csv and rows.csv.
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
cat(toJSON(list(version = format(packageVersion("lavaan")), wlsmv = wlsmv, three = three,
                every = every), auto_unbox = TRUE, digits = NA, na = "null"))
