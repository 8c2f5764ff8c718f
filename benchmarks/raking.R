# The R side of raking.py. Arguments: the folder that holds sample.csv and targets.csv.
suppressMessages(library(survey))
folder <- commandArgs(TRUE)[1]
people <- read.csv(file.path(folder, "sample.csv"), stringsAsFactors = TRUE)
targets <- read.csv(file.path(folder, "targets.csv"))
margins <- lapply(split(targets, targets$variable), function(own)
  setNames(data.frame(own$level, own$share * nrow(people)), c(own$variable[1], "Freq")))
design <- svydesign(~1, weights = rep(1, nrow(people)), data = people)
# With its default rule, which stops once no cell moves by a whole person.
time <- system.time(raked <- rake(design, lapply(names(margins), reformulate), margins))
writeBin(c(time[["user.self"]] + time[["sys.self"]], as.vector(weights(raked))), file.path(folder, "r.bin"))
