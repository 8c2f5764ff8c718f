# Simulates the small cases in this folder and records what mirt makes of them: Rscript make.R
suppressMessages({library(mirt); library(jsonlite)})
set.seed(1)
tight <- list(NCYCLES = 5000)
fit <- function(y, model, type, ...) mirt(y, model, type, TOL = 1e-7, technical = tight, verbose = FALSE, ...)
graded <- function(theta, a, b) {
  y <- sapply(seq_along(a), function(j) 1 + rowSums(outer(a[j] * theta + rlogis(length(theta)), a[j] * b[[j]], ">")))
  colnames(y) <- paste0("Q", seq_along(a))
  y
}
save <- function(y, name) write.csv(y, paste0(name, ".csv"), row.names = FALSE, na = "", quote = FALSE)
out <- list(tool = "mirt", version = as.character(packageVersion("mirt")))

# Graded items of 2 to 5 categories, one of them reversed, with missing answers.
y <- graded(rnorm(300), c(1.5, 1, 2.2, 0.8, 1.7), list(c(-1, 0, 1), 0.3, c(-1.5, -0.5, 0.4, 1.2), c(-1, 1), c(-0.8, 0.2, 1.4)))
y[, 4] <- 4 - y[, 4]
y[sample(length(y), 60)] <- NA
save(y, "graded")
m <- fit(y, 1, "graded", SE = TRUE, SE.type = "Oakes")
irt <- head(coef(m, IRTpars = TRUE, printSE = TRUE), -1)
scores <- fscores(m, method = "EAP", full.scores.SE = TRUE, quadpts = 61)
out$graded <- list(
  loglik = extract.mirt(m, "logLik"), estimates = unname(lapply(irt, function(x) x[1, ])),
  se = unname(lapply(irt, function(x) x[2, ])), eap = scores[1:20, 1], eap_se = scores[1:20, 2],
  information = testinfo(m, matrix(-3:3)))

# Two groups with different traits. Q5 is harder in the second, and Q6 flatter.
a <- c(1.6, 1.2, 2, 1.4, 1.5, 2.2)
b <- lapply(c(-0.4, 0.2, 0, 0.5, -0.2, 0.1), function(shift) c(-1, 0, 1) + shift)
later <- b
later[[5]] <- b[[5]] + 0.7
y <- rbind(graded(rnorm(300), a, b), graded(rnorm(300, 0.4, 1.2), replace(a, 6, 0.8), later))
group <- rep(c("a", "b"), each = 300)
save(data.frame(group, y), "dif")
groups <- function(shared) multipleGroup(y, 1, group, itemtype = "graded", TOL = 1e-7, technical = tight, verbose = FALSE,
  invariance = c(shared, "free_means", "free_var"))
parameters <- c("a1", "d1", "d2", "d3")
dropped <- DIF(groups(colnames(y)), parameters, scheme = "drop", TOL = 1e-7, technical = tight, verbose = FALSE)
anchored <- groups(colnames(y)[1:4])
added <- DIF(anchored, parameters, scheme = "add", items2test = 5:6, TOL = 1e-7, technical = tight, verbose = FALSE)
trait <- coef(anchored, simplify = TRUE)$b
out$dif <- list(drop = as.list(dropped[c("X2", "df", "p")]), add = as.list(added[c("X2", "df", "p")]),
  mean = trait$means[[1]], variance = trait$cov[[1]])

# Nominal items whose middle categories are out of order.
theta <- rnorm(500)
y <- sapply(c(0.6, 0.9, 0.7, 1.1, 0.8), function(a)
  max.col(outer(theta, a * c(0, 2.2, 0.7, 3)) + rep(c(0, 0.6, 0.4, 0), each = 500) - log(rexp(2000))) - 1)
colnames(y) <- paste0("Q", 1:5)
save(y, "nominal")
m <- fit(y, 1, "nominal")
items <- unname(coef(m, simplify = TRUE)$items)
out$nominal <- list(loglik = extract.mirt(m, "logLik"), a = items[, 1], scoring = items[, 2:5], d = items[, 6:9])

# Six options: a direction, then an extremity of three outcomes on a trait of its own.
direction <- rnorm(400)
high <- graded(direction, seq(1, 2, length = 5), as.list(seq(-0.6, 0.6, length = 5))) - 1
extreme <- graded(0.4 * direction + sqrt(0.84) * rnorm(400), seq(1.8, 1, length = 5), rep(list(c(-0.5, 0.8)), 5))
save(ifelse(high == 1, 3 + extreme, 4 - extreme), "likert")
nodes <- cbind(high, extreme)
colnames(nodes) <- paste0("N", 1:10)
m <- fit(nodes, mirt.model("F1 = 1-5\nF2 = 6-10\nCOV = F1*F2"), "graded", quadpts = 41)
found <- coef(m, simplify = TRUE)
out$likert <- list(loglik = extract.mirt(m, "logLik"), a = unname(rowSums(found$items[, 1:2])), r = found$cov[2, 1])

write_json(out, "mirt.json", digits = 8, auto_unbox = TRUE, pretty = TRUE)
