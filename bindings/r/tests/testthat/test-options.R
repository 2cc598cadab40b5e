test_that("lavaan's arguments for groups give lavaan's chi-square", {
  fit <- esem(
    cfa_model, holzinger,
    group = "school", group.equal = c("loadings", "intercepts"), group.partial = "x3~1", std.lv = TRUE
  )
  expect_near(fit_measures(fit, c("chisq", "df")), c(144.5789987, 59))
  ordered_fit <- esem(small_model, holzinger, group = "school", group.label = c("Grant-White", "Pasteur"))
  expect_identical(ordered_fit$groups$label, c("Grant-White", "Pasteur"))
})

test_that("lavaan's other values are translated", {
  expect_contains(parameter_estimates(esem(small_model, holzinger, meanstructure = TRUE))$op, "~1")
  wishart <- esem(cfa_model, holzinger, estimator = "ML", likelihood = "wishart")
  expect_near(get_chisq(wishart), 85.30552167600072 * 300 / 301)
  defaults <- esem(cfa_model, holzinger, ordered = FALSE, group = NULL, group.equal = "", sample.cov = NULL)
  expect_near(get_chisq(defaults), 85.30552167600072)
})

test_that("rotation.args equals the library's options", {
  fit <- esem(esem_model, holzinger, estimator = "ml")
  expected <- rotate_fit(fit, epsilon = 0.5, kaiser = TRUE)$loadings
  expect_gt(max(abs(expected - fit$loadings)), 0.01)
  arguments <- list(geomin.epsilon = 0.5, row.weights = "kaiser")
  expect_identical(rotate_fit(fit, rotation.args = arguments)$loadings, expected)
  expect_identical(rotate_fit(fit, rotation = c("geomin", arguments))$loadings, expected)
})

test_that("a target matrix is matched by name", {
  fit <- esem(esem_model, holzinger, estimator = "ml")
  is_primary <- outer(rep(1:3, each = 3), 1:3, "==")
  target <- matrix(ifelse(is_primary, NA, 0), 9, dimnames = list(items, c("speed", "visual", "textual")))
  loadings <- rotate_fit(fit, target = target)$loadings
  expect_gt(loadings["x5", "visual"], 1)
  expect_equal(rotate_fit(fit, target = target[9:1, 3:1])$loadings, loadings, tolerance = 1e-5)
  masked <- list(target = replace(target, is_primary, 0), target.mask = 1 - is_primary)
  expect_identical(rotate_fit(fit, rotation = "pst", rotation.args = masked)$loadings, loadings)
  expect_argument_error(rotate_fit(fit, target = unname(target)), "a name for each row and column")
})

test_that("errors name an option as it was typed", {
  fit_with <- function(...) esem(small_model, holzinger, ...)
  expect_argument_error(fit_with(group.eqal = "loadings"), "there is no option `group.eqal`")
  expect_argument_error(fit_with(group.equal = "lodings"), "`group.equal`:")
  expect_argument_error(fit_with(std.lv = "yes"), "`std.lv`:")
  expect_argument_error(fit_with(std_lv = NA), "`std_lv`:")
  expect_argument_error(fit_with(rotation.args = list(cf.gamma = 0.5)), "`cf.gamma`: this option requires `rotation = ")
  expect_argument_error(fit_with(equal = "loadings", group.equal = "means"), "already specified as `equal`")
  expect_argument_error(fit_with("ml"), "requires a name")
})

test_that("a value of any wrong type is an error of the package", {
  values <- list(mean, globalenv(), 1i, as.raw(1), quote(x), y ~ x, NA, Inf, -1, 1.5, 1e300, list(list(1)), diag(2))
  for (value in values) {
    expect_error(esem(small_model, holzinger, seed = value), "`seed`", class = "esem_argument_error")
    expect_error(esem(small_model, holzinger, rotation.args = value), class = "esem_argument_error")
    expect_error(esem(value, holzinger), "`model`", class = "esem_argument_error")
    expect_error(esem(small_model, value), "`data`", class = "esem_argument_error")
    expect_error(esem(small_model, sample.cov = value, sample.nobs = 9), "`sample.cov`", class = "esem_argument_error")
    expect_error(fit_measures(value), "`fit`", class = "esem_argument_error")
  }
})

test_that("errors have a class for their cause", {
  expect_error(esem("visual =~ x1 +", holzinger), class = "esem_model_error")
  expect_error(esem("visual =~ x1 + x2 + x33", holzinger), "x33", class = "esem_error")
  expect_error(esem(small_model, holzinger[0, ]), class = "esem_data_error")
  expect_error(esem("absent.lav", holzinger), "absent.lav", class = "esem_error")
  expect_error(load_fit("absent.json"), class = "esem_file_error")
  expect_argument_error(esem(small_model), "`data`")
  expect_argument_error(test_invariance(), "`model`")
})

test_that("an inadmissible solution is a warning", {
  covariance <- 2 * matrix(c(1, 0.8, 0.8, 0.8, 1, 0.5, 0.8, 0.5, 1), 3, dimnames = list(NULL, c("a", "b", "c")))
  expect_warning(
    fit <- esem("f =~ a + b + c", sample.cov = covariance, sample.nobs = 200), "Heywood",
    class = "esem_warning"
  )
  expect_false(fit$admissible)
  expect_no_warning(summary(fit))
})
