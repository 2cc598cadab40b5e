#' Judge a model's fit
#'
#' `assess()` judges the fit in plain words, against cutoffs that are simulated for this model and sample.
#' `simulate_cutoffs()` returns only those cutoffs.
#'
#' Both also take a published model: syntax with its standardised estimates, and the option `n`. Without a model,
#' `assess()` judges the published statistics in the options `chisq`, `df`, `n`, `cfi` and so on, or each row of `data`.
#'
#' @param model A fit from [esem()], or a model as for that function.
#' @param data The data, as for [esem()], unless `model` is a fit.
#' @param ... Options, such as `method`, `replications`, `indices`, `alpha` and `seed`, and with syntax those of
#'   [esem()]. See [list_options()].
#' @param rival An alternative model of the same kind as `model`, for `method = "roc"`.
#' @return An [esem_result], with the data frame `cutoffs`. That of `assess()` also has `verdict` and `residuals`.
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", holzinger)
#' assess(fit, replications = 100)
#' simulate_cutoffs(fit, method = "null", replications = 100)$cutoffs
#' assess(chisq = 85.3, df = 24, n = 301)
#' @export
assess <- function(model = NULL, data = NULL, ..., rival = NULL) {
  models <- if (is.null(model)) list() else list(convert_model(model))
  create_result(run_procedure("assess", list(...), models, data, convert_models(rival, "rival", "rival")))
}

#' @rdname assess
#' @export
simulate_cutoffs <- function(model, data = NULL, ..., rival = NULL) {
  run_on_model("cutoffs", list(...), model, data, convert_models(rival, "rival", "rival"))
}

#' Compare models
#'
#' Compares models by fit indices and information criteria, and tests each against the one before it.
#'
#' @param models A list of two or more fits, or of models as for [esem()]. Its names label the models.
#' @param data The data, as for [esem()], unless the models are fits.
#' @param ... The option `test`, and with syntax those of [esem()]. See [list_options()].
#' @return An [esem_result], with the data frame `models` and the list `fits`.
#' @seealso [anova.esem_fit()]
#' @examples
#' model <- "visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9"
#' compare_models(list(simple = model, revised = c(model, "visual =~ x9")), holzinger)
#' @export
compare_models <- function(models, data = NULL, ...) {
  create_result(run_procedure("compare", list(...), convert_models(models, "models", "model"), data))
}

#' Test measurement invariance
#'
#' Fits the configural model and each further step across groups or occasions, and tests each against the one before.
#'
#' @inheritParams esem
#' @param ... The option `group` or `repeated`; `steps`, `partial` and `permutations`; and those of [esem()]. See
#'   [list_options()].
#' @return An [esem_result], with the data frames `models` and `mean_differences`, and the fit of each step in `fits`.
#' @examples
#' test_invariance("textual =~ x4 + x5 + x6", holzinger, group = "school", steps = c("metric", "scalar"))
#' @export
test_invariance <- function(model, data = NULL, ...) {
  run_on_model("invariance", list(...), model, data)
}

#' Suggest the number of factors
#'
#' Applies parallel analysis and five other rules, and computes KMO and Bartlett's test.
#'
#' @inheritParams esem
#' @param ... The options `items` (names or ranges such as `"x1:x9"`; by default all columns), `replications` and
#'   `max_factors`, and those of [esem()]. See [list_options()].
#' @return An [esem_result], whose plot is the scree plot.
#' @examples
#' suggest_factor_count(holzinger, items = "x1:x9", replications = 100, max_factors = 3)
#' @export
suggest_factor_count <- function(data = NULL, ...) {
  create_result(run_procedure("factors", list(...), data = data))
}

#' Fit the models of an item key
#'
#' Fits the confirmatory model, the exploratory model and their bifactor forms.
#'
#' @param key A data frame with the columns `item`, `factor` and optionally `reversed`; the path of such a table; or the
#'   syntax of the confirmatory model.
#' @inheritParams esem
#' @return An [esem_result], with the data frame `models` and the list `fits`.
#' @examples
#' key <- data.frame(item = paste0("x", 1:9), factor = rep(c("visual", "textual", "speed"), each = 3))
#' names(suppressWarnings(fit_key_models(key, holzinger))$fits)
#' @export
fit_key_models <- function(key, data = NULL, ...) {
  key <- if (is.data.frame(key)) convert_data(key, argument = "key") else convert_model(key, "key")
  create_result(run_procedure("models", list(...), list(key), data))
}

#' Search for omitted parameters
#'
#' Searches for the parameters that a model lacks, and validates the result on held-out rows.
#'
#' @inheritParams esem
#' @param ... Options, such as `method`, `criterion`, `steps`, `candidates` and `folds`, and those of [esem()]. See
#'   [list_options()].
#' @param against A model, or a list of models, to validate against `model` in place of a search.
#' @return An [esem_result], with the data frame `added`, the syntax `model`, and its fit as `fits$selected`.
#' @examples
#' search_model("visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9", holzinger)$added
#' @export
search_model <- function(model, data = NULL, ..., against = NULL) {
  run_on_model("search", list(...), model, data, convert_models(against, "against", "rival"))
}

#' Bootstrap a fit
#'
#' Computes percentile intervals of all estimates, from rows drawn with replacement.
#'
#' @inheritParams assess
#' @param ... The options `replications`, `confidence`, `admissible_only` and `seed`, and with syntax those of [esem()].
#' @return An [esem_result], with the data frame `parameters`.
#' @examples
#' bootstrap_fit(esem("textual =~ x4 + x5 + x6", holzinger), replications = 200)
#' @export
bootstrap_fit <- function(model, data = NULL, ...) {
  run_on_model("bootstrap", list(...), model, data)
}

#' Convert an exploratory fit to a confirmatory model
#'
#' Writes the confirmatory model that equals a fitted exploratory one (ESEM-within-CFA).
#'
#' @inheritParams assess
#' @param ... The options `blocks` and `anchors`, and with syntax those of [esem()].
#' @return An [esem_result], with the syntax `model`.
#' @examples
#' fit <- esem('efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6', holzinger)
#' cat(convert_to_cfa(fit)$model)
#' @export
convert_to_cfa <- function(model, data = NULL, ...) {
  run_on_model("within_cfa", list(...), model, data)
}

#' Compute the power of a test of the RMSEA
#'
#' @param ... The option `df`, and optionally `n`, `rmsea0`, `rmsea1`, `alpha`, `power` and `groups`.
#' @return An [esem_result], with `power` and `required_n`.
#' @examples
#' compute_power(df = 24, n = 301)
#' @export
compute_power <- function(...) {
  create_result(run_procedure("power", list(...)))
}

#' Simulate a data set
#'
#' @param model Syntax with population values, a fit, or a design as for [run_study()].
#' @param ... The option `n`, or for a design `condition`; and options such as `seed`, `skewness`, `kurtosis`,
#'   `categories` and `missing_rate`. See [list_options()].
#' @return A data frame. It depends on `seed`, and not on R's random state.
#' @examples
#' simulate_data("f =~ 0.8*x1 + 0.7*x2 + 0.6*x3", n = 5, seed = 2)
#' @export
simulate_data <- function(model, ...) {
  run_query(run_procedure("simulate", list(...), list(convert_model(model)))$pointer, "tables")$data
}

#' Run a Monte Carlo study
#'
#' `run_study()` runs a design, or with the option `shard` a part of it. `merge_shards()` merges such parts.
#'
#' @param design A design in TOML, as text or as the path of a file.
#' @param directories The output directories of the shards.
#' @param ... The options `out` (the output directory), `replications`, `shard`, `each_replication`, `check` and `seed`.
#' @return An [esem_result], with the data frames `rates`, `indices` and `parameters`.
#' @examples
#' design <- "
#'   format = 2
#'   replications = 20
#'   n = [100, 200]
#'   [population]
#'   factors = 2
#'   items_per_factor = 3
#'   [[model]]
#'   factors = 1
#' "
#' run_study(design)$rates
#' @export
run_study <- function(design, ...) {
  create_result(run_procedure("study", list(...), list(convert_model(design, "design"))))
}

#' @rdname run_study
#' @export
merge_shards <- function(directories, ...) {
  create_result(run_procedure("merge", list(...), unname(lapply(directories, create_path_input, "directories"))))
}

run_on_model <- function(procedure, arguments, model, data, rivals = list()) {
  create_result(run_procedure(procedure, arguments, list(convert_model(model)), data, rivals))
}
