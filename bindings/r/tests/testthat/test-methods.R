fit <- esem(cfa_model, holzinger, estimator = "ML")

test_that("print and summary show the test and the report", {
  expect_output(print(fit), "Chi-square = 85.306, df = 24")
  expect_output(print(summary(fit, fit.measures = TRUE, standardized = TRUE)), "Confirmatory factor analysis")
  expect_no_match(summary(fit), "Modification indices")
  expect_match(summary(fit, modindices = TRUE), "Modification indices")
  expect_match(summary(esem(small_model, holzinger, modindices = TRUE)), "Modification indices")
})

test_that("coef, vcov and confint agree with lavaan", {
  expect_equal(coef(fit)[1:2], c("visual=~x2" = 0.553500294, "visual=~x3" = 0.729370210), tolerance = 1e-5)
  expect_identical(dimnames(vcov(fit)), list(names(coef(fit)), names(coef(fit))))
  expect_near(vcov(fit)[1, 1:2], c(0.009933135907, 0.004411041134), 1e-5)
  expect_equal(confint(fit, level = 0.9), confint.default(fit, level = 0.9))
  expect_near(confint(fit, "visual=~x2"), 0.553500294 + qnorm(c(0.025, 0.975)) * sqrt(0.009933135907), 1e-5)
  expect_argument_error(confint(fit, "visual=~x1"), "`parm`")
  expect_argument_error(confint(fit, level = 95), "`level`")
})

test_that("logLik, AIC, BIC and nobs agree with lavaan", {
  expect_near(c(logLik(fit), AIC(fit), BIC(fit), nobs(fit)), c(-3737.744926, 7517.489852, 7595.339168, 301))
  expect_argument_error(logLik(esem(small_model, holzinger, estimator = "uls")), "has no likelihood")
})

test_that("residuals agree with lavaan", {
  expect_near(residuals(fit)$cov["x9", "x1"], 0.174734732, 1e-5)
  expect_near(residuals(fit, type = "cor")$cov["x9", "x1"], 0.1488114586, 1e-5)
  by_group <- residuals(esem(small_model, holzinger, group = "school"))
  expect_named(by_group, c("Pasteur", "Grant-White"))
  expect_named(by_group$Pasteur$mean, c("x1", "x2", "x3", "x9"))
  expect_argument_error(residuals(fit, tpye = "cor"), "`tpye`")
})

test_that("predict agrees with lavaan, for the fit's rows and for new ones", {
  scores <- predict(fit)
  expect_identical(dim(scores), c(301L, 3L))
  expect_near(scores[1, ], c(-0.81767524150, -0.13754501246, 0.06150725689), 1e-5)
  expect_equal(predict(fit, holzinger[5:6, ]), scores[5:6, ])
  expect_false(isTRUE(all.equal(predict(fit, method = "Bartlett"), scores)))
  expect_identical(nrow(predict(rotate_fit(esem(esem_model, holzinger), rotation = "varimax"))), 301L)
})

test_that("anova orders the models by their degrees of freedom", {
  revised <- update(fit, add = "visual =~ x9")
  table <- anova(fit, revised)
  expect_identical(rownames(table), c("revised", "fit"))
  expect_near(table[["Chisq diff"]], c(NA, 85.30552167600072 - 52.38211515987287))
  expect_output(print(table), "Pr(>Chisq)", fixed = TRUE)
  expect_argument_error(anova(fit), "two or more")
})

test_that("update replaces arguments under either spelling", {
  metric <- update(fit, group = "school", group.equal = "loadings")
  expect_near(get_chisq(metric), 124.04354412775848)
  expect_near(get_chisq(update(metric, equal = c("loadings", "intercepts"))), 164.10283086532033)
  expect_near(get_chisq(update(metric, group.equal = NULL)), 115.85134381391833)
  expect_identical(nobs(update(fit, small_model, data = holzinger[1:200, ])), 200L)
})

test_that("plot draws the figures of fits and results, and restores the graphical parameters", {
  withr::local_pdf(NULL)
  dev.control("enable")
  margins <- par("mar")
  expect_silent(figures <- plot(fit, which = NULL))
  expect_match(figures$title, "Path diagram", all = FALSE)
  expect_gt(length(recordPlot()[[1]]), 20)
  expect_identical(par("mar"), margins)
  expect_silent(plot(suggest_factor_count(holzinger, items = items, replications = 100, max_factors = 1)))
  expect_argument_error(plot(fit, which = 99), "`which`")
  expect_argument_error(plot(compute_power(df = 24)), "no figures")
})

test_that("tidy and glance have broom's columns", {
  skip_if_not_installed("generics")
  table <- generics::tidy(fit, conf.int = TRUE)
  expect_identical(table$term[[2]], "visual =~ x2")
  expect_equal(table$conf.low, parameter_estimates(fit)$ci_lower)
  row <- generics::glance(esem(cfa_model, holzinger))
  expect_near(unlist(row[c("chisq", "cfi", "nobs", "ngroups")]), c(87.1315936209429, 0.929863938731566, 301, 1))
})

test_that("fields are listed, and a misspelt one is an error", {
  expect_contains(utils::.DollarNames(fit, "^load"), "loadings")
  expect_argument_error(fit$lodings, "the nearest is `loadings`")
  expect_named(fit_measures(fit, "rmsea.ci.lower"), "rmsea.ci.lower")
  expect_argument_error(fit_measures(fit, "cif"), "`cif`")
})
