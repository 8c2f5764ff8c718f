# Rscript effects.R CSV OUTCOME CLUSTER FACTOR...: estimatr's median CPU seconds, and its largest error.
suppressMessages(library(estimatr))
given <- commandArgs(TRUE)
data <- read.csv(given[1], stringsAsFactors = TRUE)
data$.cluster <- data[[given[3]]]
fit <- function() lm_robust(reformulate(given[-(1:3)], given[2]), data, clusters = .cluster, se_type = "CR2")
seconds <- replicate(3, sum(system.time(found <<- fit())[1:2]))
cat(median(seconds), format(max(found$std.error[-1]), digits = 15))
