# EGAnet's side of ega.py: reads jobs.json in the working folder and writes results.json.
suppressPackageStartupMessages(library(EGAnet))

timed <- function(answers, job, iterations) {
  time <- system.time(fit <- suppressWarnings(bootEGA(
    answers, algorithm = job$algorithm, type = job$kind, iter = iterations, ncores = 1, seed = 1,
    typicalStructure = FALSE, plot.typicalStructure = FALSE, plot.itemStability = FALSE,
    verbose = FALSE
  )))
  list(fit = fit, cpu = sum(time[c("user.self", "sys.self", "user.child", "sys.child")]))
}

jobs <- jsonlite::read_json("jobs.json")
invisible(timed(read.csv(jobs[[1]]$file), jobs[[1]], 2)) # Loads packages.
results <- lapply(jobs, function(job) {
  answers <- read.csv(job$file)
  short <- timed(answers, job, 2)
  long <- timed(answers, job, 2 + job$replicates)
  list(
    version = as.character(packageVersion("EGAnet")),
    seconds = (long$cpu - short$cpu) / job$replicates,
    membership = unname(as.integer(long$fit$EGA$wc)),
    network = unname(unclass(long$fit$EGA$network)[, ]),
    stability = unname(long$fit$stability$item.stability$item.stability$empirical.dimensions)
  )
})
jsonlite::write_json(results, "results.json", auto_unbox = TRUE, digits = NA, na = "null")
