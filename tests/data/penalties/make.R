# Writes a simulated table, and the answers of glmnet and quantreg for it. Run in this folder.
library(glmnet); library(quantreg); set.seed(1)
n <- 60; X <- round(sweep(matrix(rnorm(n * 6), n) + rnorm(n), 2, c(1, 10, 0.1, 1, 3, 1), "*") + 2, 3)
y <- round(drop(X %*% c(1, 0.1, -8, 0, 0, 0.2)) + rt(n, 3), 3); w <- sample(1:4, n, TRUE)
write.csv(data.frame(X, w, y), "table.csv", row.names = FALSE)
deviations <- sqrt(colMeans(sweep(X, 2, colMeans(X))^2))
answers <- rbind(
  glmnet = as.numeric(coef(glmnet(X, y, weights = w, lambda = 0.2, thresh = 1e-20))),
  # rq.fit.lasso minimises the summed check loss plus lambda / 2 times abs(b).
  median = rq.fit.lasso(cbind(1, X), y, 0.5, c(0, 2 * n * 0.05 * deviations), eps = 1e-10)$coefficients
)
write.table(answers, "answers.csv", sep = ",", col.names = FALSE, row.names = FALSE)
