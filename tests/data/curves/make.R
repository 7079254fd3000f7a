# Simulates table.csv and stores mgcv's REML fits to it. Run in this folder: Rscript make.R
suppressMessages(library(mgcv))
set.seed(1); n <- 400
d <- data.frame(x = round(runif(n), 3), z = round(rnorm(n), 3), g = sample(letters[1:3], n, TRUE),
                h = sample(sprintf("h%02d", 1:25), n, TRUE), day = sample(0:1460, n, TRUE))
d$t <- format(as.Date("2020-01-01") + d$day); d$phase <- ((18262 + d$day) / 365.2425) %% 1
truths <- list(
  additive = sin(7 * d$x) + d$z^2 / 3,
  by_level = ifelse(d$g == "a", sin(9 * d$x), ifelse(d$g == "b", 2 * d$x, 1)),
  by_number = d$z * cos(5 * d$x),
  surface = sin(3 * d$x + d$z),
  shrunk = d$z + rnorm(25, sd = 0.3)[as.integer(factor(d$h))],
  yearly = exp(sin(2 * pi * d$phase)))
models <- list(
  additive = y ~ s(x, k = 20) + s(z, k = 20), by_level = y ~ g + s(x, by = g, k = 15),
  by_number = y ~ s(x, by = z, k = 20), surface = y ~ te(x, z, k = 8),
  shrunk = y ~ z + s(h, bs = "re"), yearly = y ~ s(phase, bs = "cc", k = 20))
out <- d[c("x", "z", "g", "h", "t")]; d$g <- factor(d$g); d$h <- factor(d$h)
for (name in names(truths)) {
  d$y <- round(truths[[name]] + rnorm(n, sd = 0.3), 3)
  fit <- gam(models[[name]], data = d, method = "REML", knots = list(phase = c(0, 1)))
  out[paste0(name, c("", "_truth", "_mgcv"))] <- round(cbind(d$y, truths[[name]], fitted(fit)), 4)
}
write.csv(out, "table.csv", row.names = FALSE, quote = FALSE)
