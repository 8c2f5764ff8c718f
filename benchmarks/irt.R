# The peers' side of irt.py: Rscript irt.R mirt|jags ANSWERS.csv IN.json OUT.json
arguments <- commandArgs(trailingOnly = TRUE)
y <- as.matrix(read.csv(arguments[2]))
given <- jsonlite::fromJSON(arguments[3])
cpu <- function(code) sum(system.time(code)[1:2])

if (arguments[1] == "mirt") {
  suppressMessages(library(mirt))
  invisible(mirt(y[1:200, 1:4], 1, "graded", TOL = 0.1, verbose = FALSE))  # loads its code
  # The loosest stopping rule that comes as close to the maximum as the tests require.
  for (tolerance in c(1e-2, 1e-3, 1e-4, 1e-5, 1e-6)) {
    seconds <- cpu(fit <- mirt(y, 1, "graded", TOL = tolerance, technical = list(NCYCLES = 3000), verbose = FALSE))
    loglik <- extract.mirt(fit, "logLik")
    a <- coef(fit, simplify = TRUE)$items[, "a1"]
    if (loglik > given$loglik - 0.02 && max(abs(a - given$a)) < 0.03) break
  }
  out <- list(seconds = seconds, tolerance = tolerance, loglik = loglik, a = unname(a))
} else {
  suppressMessages(library(rjags))
  text <- "model {
    for (i in 1:n) {
      theta[i] ~ dnorm(0, 1)
      for (j in 1:p) {
        for (h in 1:H) { upto[i, j, h] <- ilogit(gamma[j] * (b[j, h] - theta[i])) }
        prob[i, j, 1] <- upto[i, j, 1]
        for (h in 2:H) { prob[i, j, h] <- upto[i, j, h] - upto[i, j, h - 1] }
        prob[i, j, H + 1] <- 1 - upto[i, j, H]
        y[i, j] ~ dcat(prob[i, j, ])
      }
    }
    for (j in 1:p) {
      log_gamma[j] ~ dnorm(mu_g, tau_g)
      gamma[j] <- exp(log_gamma[j])
      beta[j] ~ dnorm(mu_b, tau_b)
      for (h in 1:H) { b[j, h] <- beta[j] + delta[h] }
    }
    for (h in 1:H) { unsorted[h] ~ dnorm(0, tau_d) }
    delta <- sort(unsorted)
    mu_g ~ dnorm(0, 1 / 10); tau_g ~ dgamma(5, b_g); b_g ~ dgamma(20, 2)
    mu_b ~ dnorm(0, 1 / 100); tau_b ~ dgamma(5, b_b); b_b ~ dgamma(20, 2)
    tau_d ~ dgamma(1, 5)
  }"
  H <- max(y) - 1
  starts <- lapply(1:2, function(chain)
    list(unsorted = seq(-2, 2, length = H), .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
  warmup <- cpu(model <- jags.model(textConnection(text), list(y = y, n = nrow(y), p = ncol(y), H = H),
                                    starts, n.chains = 2, n.adapt = 200, quiet = TRUE))
  seconds <- cpu(chains <- coda.samples(model, c("b", "gamma"), given$draws, progress.bar = "none"))
  out <- list(warmup = warmup, seconds = seconds, draws = lapply(chains, function(x) unname(as.matrix(x))))
}
jsonlite::write_json(out, arguments[4], digits = 8, auto_unbox = TRUE)
