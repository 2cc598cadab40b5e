test_that("ordered factors are ordinal items, with lavaan's results", {
  factors <- as.data.frame(lapply(holzinger[items], discretise))
  fit <- esem(cfa_model, factors, convention = "lavaan")
  expect_identical(fit$estimator, "WLSMV")
  expect_near(c(fit_measures(fit, "chisq.scaled"), coef(fit)[[1]]), c(62.83878977, 0.6124427254), 1e-5)
  codes <- data.matrix(factors)
  expect_equal(coef(esem(cfa_model, codes, ordered = TRUE, convention = "lavaan")), coef(fit))
  expect_equal(coef(esem(cfa_model, codes, ordered = items, convention = "lavaan")), coef(fit))
})

test_that("NA of every type is missing", {
  doubles <- transform(holzinger, x1 = replace(round(x1), 1:20, NA))
  expected <- coef(esem(small_model, doubles))
  expect_warning(esem(small_model, doubles, missing = "listwise"), "20 rows", class = "esem_warning")
  for (convert in list(as.integer, as.character, as.factor)) {
    expect_equal(coef(esem(small_model, transform(doubles, x1 = convert(x1)))), expected)
  }
  coded <- esem(small_model, transform(doubles, x1 = replace(x1, 1:20, -99)), na = list(x1 = -99))
  expect_equal(coef(coded), expected)
  expect_equal(predict(coded), predict(esem(small_model, doubles)))
})

test_that("the user-missing values of labelled columns are missing", {
  skip_if_not_installed("haven")
  expected <- coef(esem(small_model, transform(holzinger, x1 = replace(x1, 1:20, NA), x2 = replace(x2, 30:35, NA))))
  data <- holzinger
  codes <- rep(c(-9, 98), each = 10)
  data$x1 <- haven::labelled_spss(replace(data$x1, 1:20, codes), c(refused = -9), na_values = -9, na_range = c(90, Inf))
  data$x2 <- haven::labelled(replace(data$x2, 30:35, haven::tagged_na("a")), c(absent = haven::tagged_na("a")))
  expect_equal(coef(esem(small_model, data)), expected)
  data$sex <- haven::labelled(data$sex, c(boy = 1L, girl = 2L))
  expect_match(esem(small_model, data, group = "sex")$groups$label, "boy|girl")
})

test_that("an unsupported column is an error only if the model uses it", {
  data <- holzinger
  data$date <- as.Date("2020-01-01") + seq_len(301)
  data$nested <- as.list(data$x1)
  data$pair <- cbind(data$x1, data$x2)
  expect_identical(coef(esem(small_model, data)), coef(esem(small_model, holzinger)))
  for (name in c("date", "nested", "pair")) {
    expect_error(esem(paste(small_model, "+", name), data), paste0(name, ".*not supported"), class = "esem_error")
  }
})

test_that("names are read in any declared encoding", {
  data <- holzinger
  names(data)[names(data) == "x9"] <- iconv("gr\u00f6\u00dfe", "UTF-8", "latin1")
  names(data)[names(data) == "x3"] <- "e\u0301"
  fit <- esem("visual =~ x1 + x2 + \u00e9 + gr\u00f6\u00dfe", data)
  expect_identical(rownames(fit$loadings)[[4]], "gr\u00f6\u00dfe")
  invalid <- "\xff"
  Encoding(invalid) <- "UTF-8"
  expect_argument_error(esem(small_model, holzinger, group = invalid), "encoding")
})

test_that("covariance matrices give lavaan's chi-square", {
  expect_near(get_chisq(esem(cfa_model, sample.cov = cov(holzinger[items]), sample.nobs = 301)), 85.30552167600072)
  groups <- split(holzinger[items], holzinger$school)
  fit <- esem(
    cfa_model,
    sample.cov = lapply(groups, cov), sample.nobs = sapply(groups, nrow),
    sample.mean = lapply(groups, function(group) rev(colMeans(group))), group.equal = c("loadings", "intercepts")
  )
  expect_near(get_chisq(fit), 164.1028309)
  expect_identical(fit$groups$label, names(groups))
  expect_argument_error(predict(fit), "no rows")
})

test_that("an incomplete summary names the argument to correct", {
  covariance <- cov(holzinger[items])
  expect_argument_error(esem(cfa_model, sample.cov = covariance), "`sample.nobs`")
  expect_argument_error(esem(cfa_model, sample_cov = unname(covariance), sample_nobs = 301), "`sample_cov`")
  expect_argument_error(esem(cfa_model, sample.cov = covariance, sample.nobs = 301, sample.mean = 1), "`sample.mean`")
  expect_argument_error(esem(cfa_model, covariance), "`sample.cov`")
  expect_argument_error(esem(cfa_model, holzinger, sample.cov = covariance, sample.nobs = 301), "either")
})
