# Expected values are recorded from the `esem` command, or from lavaan 0.7-2 where a test names it.

cfa_model <- "
  visual  =~ x1 + x2 + x3
  textual =~ x4 + x5 + x6
  speed   =~ x7 + x8 + x9
"
esem_model <- '
  efa("ability")*visual + efa("ability")*textual + efa("ability")*speed =~
    x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9
'
small_model <- "visual =~ x1 + x2 + x3 + x9"
items <- paste0("x", 1:9)

expect_near <- function(actual, expected, tolerance = 1e-7) {
  testthat::expect_equal(actual, expected, tolerance = tolerance, ignore_attr = TRUE)
}

expect_argument_error <- function(expression, text) {
  testthat::expect_error(expression, text, fixed = TRUE, class = "esem_argument_error")
}

get_chisq <- function(fit) {
  fit_measures(fit)[["chisq"]]
}

copy_through_rds <- function(object) {
  path <- withr::local_tempfile()
  saveRDS(object, path)
  readRDS(path)
}

discretise <- function(values) {
  cut(values, quantile(values, 0:3 / 3), c("low", "mid", "high"), include.lowest = TRUE, ordered_result = TRUE)
}
