design <- "
  format = 2
  replications = 20
  n = [100, 200]
  [population]
  factors = 2
  items_per_factor = 3
  correlation = 0.7
  [[model]]
  factors = 1
"

test_that("cutoffs depend on the seed and not on the threads", {
  for (thread_count in 1:2) {
    result <- simulate_cutoffs(
      cfa_model, holzinger,
      method = "null", replications = 100, seed = 7, threads = thread_count
    )
    expect_near(result$cutoffs$cutoff[[1]], 37.106310112663444)
  }
})

test_that("a rival model reaches the simulation", {
  rival <- esem(c(small_model, "x1 ~~ x9"), holzinger)
  expect_argument_error(simulate_cutoffs(small_model, holzinger, method = "roc", rival = rival), "`rival`")
  result <- suppressWarnings(
    simulate_cutoffs(esem(small_model, holzinger), method = "roc", rival = rival, replications = 100)
  )
  expect_identical(unique(result$cutoffs$level), 0:1)
})

test_that("published statistics are assessed without a model", {
  expect_near(assess(chisq = 85.30552167600072, df = 24, n = 301)$rmsea_pvalue, 0.0006479162769881016)
  table <- assess(data = data.frame(chisq = c(85.30552167600072, 30), df = 24, n = 301))
  expect_near(table$rows$rmsea_pvalue[[1]], 0.0006479162769881016)
})

test_that("invariance returns a table and a fit for each step", {
  result <- test_invariance(cfa_model, holzinger, group = "school", steps = c("metric", "scalar"))
  expect_near(result$models$fit_chisq, c(115.85134381391833, 124.04354412775848, 164.10283086532033))
  expect_named(result$fits, c("configural", "metric", "scalar"))
  expect_named(result$fits$metric$loadings, c("Pasteur", "Grant-White"))
})

test_that("parallel analysis suggests three factors", {
  result <- suggest_factor_count(holzinger, items = "x1:x9", replications = 100, max.factors = 3)
  expect_identical(result$suggested$parallel, 3L)
  expect_near(result$eigenvalues$parallel[[1]], 1.3380076881413447)
})

test_that("a key in a data frame yields four models", {
  key <- data.frame(item = items, factor = rep(c("visual", "textual", "speed"), each = 3))
  result <- suppressWarnings(fit_key_models(key, holzinger), "esem_warning")
  expect_named(result$fits, c("CFA", "ESEM", "Bifactor CFA", "Bifactor ESEM"))
  expect_near(result$models$fit_chisq[1:2], c(85.30552167600065, 22.896734536417053))
})

test_that("the search adds the cross-loading of x9", {
  expect_warning(result <- search_model(cfa_model, holzinger, no_validation = TRUE), class = "esem_warning")
  expect_identical(result$added, data.frame(lhs = "visual", op = "=~", rhs = "x9"))
  expect_near(get_chisq(result$fits$selected), 52.38211515987287)
  validated <- search_model(cfa_model, holzinger, against = list(revised = result$model), folds = 2)
  expect_output(print(validated), "revised")
})

test_that("the bootstrap has the command's interval", {
  expect_warning(result <- bootstrap_fit(esem(cfa_model, holzinger), replications = 100), "too few")
  expect_near(unlist(result$parameters[2, c("ci_lower", "ci_upper")]), c(0.3495704684268326, 0.9307761509583068))
})

test_that("scores carry identifiers and standard errors", {
  scores <- compute_scores(cfa_model, holzinger, id = "school", se = TRUE)
  expect_named(scores, c("school", "visual", "textual", "speed", "visual_se", "textual_se", "speed_se"))
  expect_near(scores$visual[[1]], -0.8176749815301002)
  expect_argument_error(compute_scores(esem(small_model, holzinger), id = "school"), "requires `data`")
})

test_that("the confirmatory form of an exploratory fit has its chi-square", {
  syntax <- convert_to_cfa(esem(esem_model, holzinger))$model
  expect_near(get_chisq(esem(syntax, holzinger)), 22.896734536417053, 1e-6)
})

test_that("power has the command's values", {
  result <- compute_power(df = 24, n = 301)
  expect_near(c(result$power, result$required_n), c(0.7015941421552273, 375))
})

test_that("simulated data are the command's", {
  population <- c("f1 =~ 0.8*x1 + 0.7*x2 + 0.6*x3", "f2 =~ 0.8*x4 + 0.7*x5 + 0.6*x6 + 0.2*x3", "f1 ~~ 0.4*f2")
  expect_near(simulate_data(population, sample.nobs = 2, seed = 3)$x1, c(1.0037084751869199, -0.6113410647685396))
  expect_identical(dim(simulate_data(design, condition = 2)), c(200L, 6L))
})

test_that("a study has the command's rates, also when merged from shards", {
  expect_near(run_study(design)$rates$srmr, c(0.25, 0.15))
  directories <- file.path(withr::local_tempdir(), c("first", "second", "merged"))
  for (index in 1:2) {
    expect_warning(run_study(design, shard = paste0(index, "/2"), out = directories[[index]]), "1 of the 2 conditions")
  }
  expect_near(merge_shards(directories[1:2], out = directories[[3]])$rates$srmr, c(0.25, 0.15))
})

test_that("reports are written and exported", {
  directory <- withr::local_tempdir()
  paths <- export_report(esem(small_model, holzinger), directory, no_cutoffs = TRUE)
  expect_true(all(file.exists(paths)))
  expect_contains(tools::file_ext(paths), c("csv", "svg", "md"))
  path <- write_report(compute_power(df = 24), file.path(directory, "power.md"))
  expect_match(readLines(path), "375", all = FALSE)
  expect_error(write_report(compute_power(df = 24), file.path(directory, "power.doc")), "html", class = "esem_error")
})
