# Simulates small data sets and stores EGAnet's values for them. Run it in this folder.
suppressPackageStartupMessages(library(EGAnet))
set.seed(4)

simulate <- function(n, p, factors, loading, continuous = integer()) {
  traits <- sqrt(.7) * matrix(rnorm(n * factors), n) + sqrt(.3) * rnorm(n)
  sapply(seq_len(p), function(j) {
    weight <- loading * runif(1, .85, 1.1) * (if (j %% 5 == 0) -1 else 1)
    latent <- weight * traits[, (j - 1) %% factors + 1] + sqrt(1 - weight^2) * rnorm(n)
    if (j %in% continuous) round(latent, 2) else findInterval(latent + runif(1, -.4, .4), c(-.8, 0, .9)) + 1
  })
}

cases <- list(
  gaps = simulate(300, 12, 3, .72),
  mixed = simulate(200, 8, 2, .7, continuous = 1:3),
  single = simulate(200, 6, 1, .75),
  weak = cbind(simulate(120, 8, 2, .7), sample(4, 120, replace = TRUE)),
  tiny = simulate(30, 16, 2, .75)
)
cases$gaps[sample(length(cases$gaps), 150)] <- NA

for (name in names(cases)) {
  x <- cases[[name]]
  colnames(x) <- sprintf("q%02d", seq_len(ncol(x)))
  write.csv(x, paste0(name, ".csv"), row.names = FALSE, na = "", quote = FALSE)
  used <- auto.correlate(x)
  fit <- EGA(used, n = nrow(x), plot.EGA = FALSE, seed = 1)
  network <- unclass(fit$network)[, ]
  filtered <- TMFG(used, n = nrow(x))
  values <- list(
    version = as.character(packageVersion("EGAnet")),
    raw = auto.correlate(x, forcePD = FALSE),
    used = used,
    network = network,
    walktrap = as.integer(community.detection(network, algorithm = "walktrap")),
    louvain = as.integer(community.consensus(network, seed = 1)),
    membership = as.integer(fit$wc),
    tefi = tefi(used, fit$wc)$VN.Entropy.Fit,
    loadings = unclass(net.loads(fit)$std)[colnames(x), as.character(seq_len(fit$n.dim)), drop = FALSE],
    wto = wto(network),
    tmfg = unclass(filtered)[, ]
  )
  if (name == "mixed") {
    values$lavaan <- unclass(lavaan::lavCor(as.data.frame(x), ordered = colnames(x)[4:8]))
  }
  if (name == "weak") {
    for (type in c("parametric", "resampling")) {
      boot <- bootEGA(x, type = type, iter = 500, ncores = 1, seed = 1, plot.itemStability = FALSE, verbose = FALSE)
      values[[type]] <- list(
        stability = unname(boot$stability$item.stability$item.stability$empirical.dimensions),
        frequency = as.matrix(boot$frequency)
      )
    }
  }
  jsonlite::write_json(values, paste0(name, ".json"), auto_unbox = TRUE, digits = 10, na = "null")
}
