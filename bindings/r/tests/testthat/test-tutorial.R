test_that("the confirmatory model has the command's indices and estimates", {
  fit <- esem(cfa_model, holzinger)
  indices <- fit_measures(fit, c("chisq_scaled", "df", "cfi_robust", "rmsea_robust"))
  expect_near(indices, c(87.1315936209429, 24, 0.929863938731566, 0.09265265546305022))
  parameters <- parameter_estimates(fit)
  expect_named(parameters, c(
    "group", "lhs", "op", "rhs", "label", "free", "est", "se", "z", "pvalue", "ci_lower", "ci_upper", "std_all",
    "std_se"
  ))
  expected <- c(0.5535001806198406, 0.13207772136404433, 0.42360064678839343)
  expect_near(unlist(parameters[2, c("est", "se", "std_all")]), expected)
})

test_that("its fit is poor by the command's simulated cutoffs", {
  expect_warning(assessment <- assess(esem(cfa_model, holzinger)), "level 2", class = "esem_warning")
  expect_identical(assessment$verdict$kind, "poor")
  cutoffs <- assessment$cutoffs
  expect_near(cutoffs$cutoff[cutoffs$index == "chisq"], c(37.22900652756779, 37.853095939403325, 75.58409738892202))
  expect_output(print(assessment), "poor")
})

test_that("the largest modification index is x9 on the visual factor", {
  indices <- modification_indices(esem(cfa_model, holzinger))
  largest <- indices[which.max(indices$mi), ]
  expect_identical(c(largest$lhs, largest$op, largest$rhs), c("visual", "=~", "x9"))
  expect_near(largest$mi, 23.83999798435001)
})

test_that("the exploratory model fits better", {
  comparison <- compare_models(list(cfa = cfa_model, esem = esem_model), holzinger)
  expect_identical(comparison$models$name, c("cfa", "esem"))
  expect_near(comparison$models$fit_chisq_scaled, c(87.1315936209429, 23.86434476788242))
  expect_near(comparison$models$chisq_diff, c(NA, 56.904034361962964))
  expect_near(comparison$fits$esem$standardised_loadings["x5", "textual"], 0.8952947036213273)
})

test_that("the exploratory fit is rotated again and written up", {
  fit <- esem(esem_model, holzinger)
  expect_near(rotate_fit(fit, rotation = "quartimin")$loadings["x1", "visual"], 0.7016722923490675, 1e-5)
  path <- write_report(fit, withr::local_tempfile(fileext = ".html"), no_cutoffs = TRUE)
  expect_match(readLines(path), "23.86", fixed = TRUE, all = FALSE)
})
