test_that("a fit survives saveRDS with its rows, and stores no unused column", {
  fit <- esem(small_model, holzinger)
  copy <- copy_through_rds(fit)
  expect_length(grepRaw("Pasteur", serialize(fit, NULL), fixed = TRUE), 0)
  expect_identical(vcov(copy), vcov(fit))
  expect_identical(predict(copy), predict(fit))
  expect_identical(modification_indices(copy), modification_indices(fit))
})

test_that("rotated fits, results and the fits within them survive saveRDS", {
  rotated <- rotate_fit(esem(esem_model, holzinger, estimator = "ml"), rotation = "varimax")
  expect_identical(copy_through_rds(rotated)$loadings, rotated$loadings)
  result <- test_invariance(small_model, holzinger, group = "school", steps = "metric")
  copy <- copy_through_rds(result)
  expect_identical(summary(copy), summary(result))
  expect_identical(coef(copy$fits$metric), coef(result$fits$metric))
})

test_that("a fit that version 0.1.0 stored opens", {
  # Never regenerate this file.
  fit <- readRDS(test_path("fit-0.1.0.rds"))
  expect_no_warning(estimates <- coef(fit))
  expect_equal(estimates, coef(esem(small_model, holzinger, group = "school", group.equal = "loadings")))
})

test_that("a stored fit whose estimates have changed warns", {
  copy <- copy_through_rds(esem(small_model, holzinger))
  state <- unclass(copy)$state
  state$estimates <- state$estimates + 1
  expect_warning(coef(copy), "other estimates", class = "esem_warning")
})

test_that("a stored fit outlives changes to its files", {
  directory <- withr::local_tempdir()
  paths <- file.path(directory, c("model.lav", "data.csv"))
  writeLines(small_model, paths[[1]])
  write.csv(holzinger, paths[[2]], row.names = FALSE)
  fit <- esem(paths[[1]], paths[[2]])
  copies <- list(copy_through_rds(fit), copy_through_rds(fit))
  write.csv(holzinger[1:150, ], paths[[2]], row.names = FALSE)
  expect_equal(coef(copies[[1]]), coef(fit))
  unlink(paths)
  expect_equal(coef(copies[[2]]), coef(fit))
})

test_that("a saved fit is loaded", {
  fit <- esem(small_model, holzinger)
  loaded <- load_fit(save_fit(fit, withr::local_tempfile(fileext = ".json")))
  expect_identical(parameter_estimates(loaded), parameter_estimates(fit))
  expect_equal(predict(loaded, holzinger), predict(fit))
})

test_that("a summary warns of a part that a loaded fit cannot provide", {
  fit <- esem(small_model, transform(holzinger, x1 = replace(x1, 1:20, NA)))
  loaded <- load_fit(save_fit(fit, withr::local_tempfile(fileext = ".json")))
  expect_warning(summary(loaded, modindices = TRUE), "no modification indices", class = "esem_warning")
})

test_that("forked workers use their parent's fit and return their own", {
  skip_on_os("windows")
  fit <- esem(small_model, holzinger)
  run_worker <- function(seed) esem(small_model, simulate_data(fit, n = 500, seed = seed))
  fits <- parallel::mclapply(1:4, run_worker, mc.cores = 2)
  expect_identical(lapply(fits, coef), lapply(lapply(1:4, run_worker), coef))
})

test_that("a long run shows progress and stops on an interrupt", {
  skip_on_os("windows")
  receives_interrupts <- tryCatch(
    {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(0.1)
      FALSE
    },
    interrupt = function(condition) TRUE
  )
  skip_if_not(receives_interrupts, "this process ignores SIGINT, as a shell's background job does")
  withr::local_options(esemfit.progress = TRUE)
  fit <- esem(cfa_model, holzinger)
  progress <- NULL
  interrupt_once <- function(condition) {
    if (is.null(progress)) {
      progress <<- conditionMessage(condition)
      tools::pskill(Sys.getpid(), tools::SIGINT)
    }
    invokeRestart("muffleMessage")
  }
  outcome <- tryCatch(
    withCallingHandlers(bootstrap_fit(fit, replications = 50000), message = interrupt_once),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(outcome, "interrupted")
  expect_match(progress, "Resampling: [0-9]+ of 50000")
  expect_near(get_chisq(esem(cfa_model, holzinger)), 85.30552167600072)
})

test_that("no call creates or changes the random state", {
  run_procedures <- function() {
    fit <- esem(small_model, holzinger)
    simulate_data(fit, n = 10)
    simulate_cutoffs(fit, method = "null", replications = 100)
  }
  withr::local_seed(1)
  expected <- .Random.seed
  run_procedures()
  expect_identical(.Random.seed, expected)
  rm(".Random.seed", envir = globalenv())
  run_procedures()
  expect_false(exists(".Random.seed", globalenv()))
})

test_that("results are protected from the garbage collector while they are converted", {
  pointer <- unclass(esem("visual =~ x1 + x2 + x3", holzinger))$state$pointer
  for (field in c("parameters", "loadings", "groups")) {
    expected <- run_query(pointer, "fit_field", field)
    job <- .Call(native_start_query, pointer, "fit_field", 1L, field)
    gctorture2(step = 20)
    actual <- .Call(native_poll_job, job, 60)
    gctorture2(step = 0)
    expect_identical(actual$value, expected)
  }
})
