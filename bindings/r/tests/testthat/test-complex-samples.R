test_that("integer sampling weights give the estimates of repeated rows", {
  weight <- rep_len(1:2, nrow(holzinger))
  weighted <- esem(cfa_model, cbind(holzinger, weight), sampling.weights = "weight")
  repeated <- esem(cfa_model, holzinger[rep(seq_along(weight), weight), ])
  expect_near(coef(weighted), coef(repeated), tolerance = 1e-4)
})

test_that("identical imputed tables give the chi-square of lavaan for one table", {
  stacked <- rbind(cbind(holzinger, table = 1L), cbind(holzinger, table = 2L))
  expect_warning(pooled <- esem(cfa_model, stacked, imputation = "table", estimator = "ML"), "identical")
  expect_near(get_chisq(pooled), 85.3055, tolerance = 1e-5)
})

test_that("a two-level fit recovers the intraclass correlation of its population", {
  population <- c(
    "level: 1", "f =~ 0.7*y1 + 0.7*y2 + 0.7*y3", paste0("y", 1:3, " ~~ 0.51*y", 1:3),
    "level: 2", "f =~ 0.7*y1 + 0.7*y2 + 0.7*y3", paste0("y", 1:3, " ~~ 0.51*y", 1:3)
  )
  data <- simulate_data(population, n = 2500, cluster_size = 5)
  model <- "level: 1; f =~ y1 + y2 + y3; level: 2; f =~ y1 + y2 + y3"
  fit <- esem(model, data, cluster = "cluster", estimator = "ML")
  expect_setequal(parameter_estimates(fit)$level, 1:2)
  expect_near(fit$icc$icc, rep(0.5, 3L), tolerance = 0.1)
})
