# Simulates answers.csv, and writes lme4's and semTools' values for it. Run it in this folder.
suppressMessages({library(lme4); library(semTools); library(jsonlite)})
set.seed(11)
d <- expand.grid(rep = 1:3, mood = c("bad", "flat", "good"), persona_id = sprintf("p%02d", 1:24))
d <- d[runif(nrow(d)) < 0.8, -1]
effect <- function(sd, ...) {
  level <- as.integer(interaction(..., drop = TRUE))
  rnorm(max(level), 0, sd)[level]
}
both <- effect(0.5, d$persona_id) + effect(0.4, d$mood)
for (scale in 0:1) {
  trait <- both + effect(0.5, d$persona_id) + effect(0.3, d$persona_id, d$mood) + rnorm(nrow(d), 0, 0.3)
  for (j in 1:4) {
    latent <- trait + rnorm(1, 0, 0.4) + effect(0.3, d$persona_id) + rnorm(nrow(d), 0, 0.6)
    d[[paste0("Q", 4 * scale + j)]] <- findInterval(latent, c(-1.2, -0.4, 0.4, 1.2)) + 1
  }
}
for (j in 1:4) d[runif(nrow(d)) < 0.06, paste0("Q", j)] <- NA
write.csv(d, "answers.csv", row.names = FALSE, na = "", quote = FALSE)

long <- do.call(rbind, lapply(1:4, function(j) data.frame(
  persona = d$persona_id, cell = d$mood, item = paste0("Q", j), row = seq_len(nrow(d)), y = d[[paste0("Q", j)]]
)))
fit <- lmer(y ~ (1 | persona) + (1 | cell) + (1 | item) + (1 | persona:cell) + (1 | persona:item) +
  (1 | cell:item) + (1 | persona:cell:item) + (1 | row), long,
  control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9)))
parts <- as.data.frame(VarCorr(fit))
model <- "a =~ Q1 + Q2 + Q3 + Q4\nb =~ Q5 + Q6 + Q7 + Q8"
items <- cor(d[, -(1:2)], use = "pairwise.complete.obs")
ratio <- function(geometric) htmt(model, sample.cov = items, htmt2 = geometric)[2, 1]
write_json(list(
  versions = sapply(c("lme4", "semTools"), function(p) paste(p, packageVersion(p))),
  components = as.list(setNames(parts$vcov, sub("Residual", "residual", sub("row", "repeat", parts$grp)))),
  r = cor(rowSums(d[, 3:6]), rowSums(d[, 7:10]), use = "complete.obs"),
  htmt = ratio(FALSE), htmt2 = ratio(TRUE)
), "expected.json", auto_unbox = TRUE, digits = 8, pretty = TRUE)
