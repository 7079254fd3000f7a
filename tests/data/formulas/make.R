# Writes a simulated table, and what lm makes of it: Rscript make.R [how many random formulas]
set.seed(1)
n <- 90
d <- data.frame(
  x = round(runif(n, 1, 5), 2), z = round(rnorm(n), 2), year = sample(1990:2020, n, TRUE),
  a = sample(c("p", "q", "r"), n, TRUE), b = sample(c("u", "v"), n, TRUE),
  c = sample(c("k", "l", "m", "n"), n, TRUE), size = sample(c(4, 6, 12), n, TRUE)
)
d$c[d$a == "r" & d$c == "m"] <- "k" # an empty cell
d$y <- round(exp(0.3 * d$x + 0.2 * d$z * (d$a == "q") + rnorm(n, sd = 0.3)), 3)
write.csv(d, "table.csv", row.names = FALSE, quote = FALSE)

chosen <- c(
  "y ~ .", "y ~ . - x + log(x)", "y ~ 1", "y ~ a - 1", "y ~ 0 + x + a + b", "y ~ -1 + x:a + b", "y ~ x - 1 + 1",
  "y ~ a * b", "y ~ a:b", "y ~ a:b - 1", "y ~ a * c", "y ~ a + a:b", "y ~ x:a", "y ~ x * a - a", "y ~ a / x",
  "y ~ a / b / x", "y ~ (a + b) / x", "y ~ a + x %in% a", "y ~ (x + z + a)^2", "y ~ (x + a + b)^3 - x:a",
  "y ~ (. - c - year - size)^2", "y ~ a * b * x", "y ~ b:a + a", "y ~ x:a + a:b", "y ~ (a + b):(x + z)",
  "log(y) ~ log(x) * a + sqrt(x)", "sqrt(y) ~ log1p(x) + exp(z) + abs(z)", "log1p(y) ~ log2(x) + log10(year)",
  "y ~ I(x^2) + I(-x^2 / (1 + z * z) - 2^-z) + I(year %% 4)", "y ~ I(x > 3) * z", "y ~ I(a == \"q\" | z < 0) - 1",
  "y ~ pmin(x, 3) + pmax(z, 0) + sin(x) + floor(z)", "y ~ poly(x, 3)", "y ~ poly(year, 4) + z",
  "y ~ poly(x, 2) - 1", "y ~ poly(log(x), 2) * a", "y ~ poly(x, 2):b", "y ~ poly(x, 2) * poly(z, degree = 2)",
  "y ~ poly(x, 3, raw = TRUE) + a", "y ~ poly(x, 2, raw = TRUE) * b", "y ~ factor(size)", "y ~ factor(size) * x - 1",
  "y ~ factor(size) + size:x", "y ~ factor(round(x)) + z", "y ~ relevel(factor(a), ref = \"q\") * x",
  "y ~ relevel(factor(size), \"12\")"
)
atoms <- c("x", "z", "a", "b", "c", "log(x)", "poly(z, 2)", "factor(size)")
random <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(atoms, 1))
  if (runif(1) < 0.1) return(sprintf("(%s + %s)^2", random(depth - 1), random(0)))
  sign <- sample(c("+", "+", "*", ":", ":", "/", "-"), 1)
  sprintf(sample(c("(%s %s %s)", "%s %s %s"), 1), random(depth - 1), sign, random(depth - 1))
}
count <- as.integer(c(commandArgs(TRUE), 30)[1])
drawn <- replicate(count, paste("y ~", random(2), sample(c("", "", "- 1"), 1)))

answer <- function(text) {
  fit <- lm(as.formula(text), d)
  written <- function(values) paste(sprintf("%.12g", values), collapse = " ")
  data.frame(
    formula = text, n_coef = length(coef(fit)), rank = fit$rank, rss = written(deviance(fit)),
    fitted = written(fitted(fit)[1:3]), coef = if (text %in% chosen) written(coef(fit)) else "NA"
  )
}
write.csv(do.call(rbind, lapply(c(chosen, drawn), answer)), "lm.csv", row.names = FALSE)
