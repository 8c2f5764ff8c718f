# Simulates repeats.csv, in which personas answer three times and high scorers skip items, and
# writes lavaan's values for it to repeats.json. Run in this folder: Rscript make_repeats.R
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(11)
items <- paste0("x", 1:8)
personas <- 150
persona <- rep(1:personas, each = 3)
eta <- matrix(rnorm(2 * personas), personas) %*% chol(matrix(c(1, .4, .4, 1), 2))
y <- sweep(eta[, rep(1:2, each = 4)], 2, c(.8, .7, .6, .75, .7, .8, .65, .55), "*")
y <- (y + .5 * rnorm(length(y)))[persona, ] + .4 * rnorm(3 * length(y))
y <- setNames(as.data.frame(matrix(findInterval(y, c(-1, -.1, .8)) + 1, ncol = 8)), items)
whole <- data.frame(persona, group = c("a", "b")[1 + (persona > 80)], y)
gaps <- matrix(runif(prod(dim(y))) < .04, ncol = 8)
gaps[, 2] <- y$x1 > 2 & runif(nrow(y)) < .5
d <- whole
d[items][gaps] <- NA
write.csv(cbind(whole, gaps = apply(1 * gaps, 1, paste, collapse = "")), "repeats.csv",
          row.names = FALSE, quote = FALSE)
model <- "f1 =~ x1 + x2 + x3 + x4\nf2 =~ x5 + x6 + x7 + x8"

describe <- function(data, ...) {
  fit <- cfa(model, data, std.lv = TRUE, ...)
  table <- parTable(fit)
  standard <- standardizedSolution(fit)
  list(fit = as.list(unclass(fitMeasures(fit))),
       loadings = table$est[table$op == "=~"], loadings_se = table$se[table$op == "=~"],
       std_loadings_se = standard$se[standard$op == "=~"])
}
write_json(list(
  version = format(packageVersion("lavaan")),
  fiml = list(ML = describe(d, missing = "ml"),
              MLR = describe(d, missing = "ml", estimator = "MLR")),
  scalar = describe(d, missing = "ml", estimator = "MLR", group = "group",
                    group.equal = c("loadings", "intercepts")),
  clustered = list(whole = describe(whole, estimator = "MLR", cluster = "persona"),
                   gaps = describe(d, estimator = "MLR", cluster = "persona", missing = "ml"))
), "repeats.json", auto_unbox = TRUE, digits = I(8), na = "null")
