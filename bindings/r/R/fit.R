#' Fit a model
#'
#' Fits an exploratory structural equation model, a confirmatory factor model or a structural model.
#'
#' @section Storing a fit:
#' A fit holds its model, its options, the columns of the data that it uses, and its fit indices. It survives
#' [saveRDS()] and can be returned from [parallel::mclapply()]. When such a copy first needs more than it holds, the
#' model is fitted again, and a warning reports any change in the estimates. [save_fit()] writes a file that contains no
#' rows and needs no refitting.
#'
#' @param model A model in lavaan's syntax, as one string or a vector of lines, or the path of a file that holds one.
#' @param data A data frame, a matrix with column names, or the path of a CSV, Excel, SPSS or Stata file. Ordered
#'   factors are ordinal items, and the user-missing values of haven's labelled columns are missing.
#' @param ... Options, such as `estimator`, `ordered`, `group`, `group.equal`, `std.lv`, `rotation` and `sample.cov`.
#'   See [list_options()].
#' @return An object of class `esem_fit`. See [fit_measures()] for its parts, and [esem_fit] for its methods.
#' @examples
#' model <- "
#'   visual  =~ x1 + x2 + x3
#'   textual =~ x4 + x5 + x6
#'   speed   =~ x7 + x8 + x9
#' "
#' fit <- esem(model, holzinger)
#' summary(fit)
#'
#' esem(model, holzinger, group = "school", group.equal = "loadings")
#' esem(model, sample.cov = cov(holzinger[4:12]), sample.nobs = 301)
#' @export
esem <- function(model, data = NULL, ...) {
  request <- run_procedure("fit", list(...), list(convert_model(model)), data)
  create_fit(request, call = match.call())
}

#' Rotate a fit again
#'
#' Rotates the exploratory factors by another criterion, with no refitting. No option carries over from the rotation of
#' `fit`.
#'
#' @param fit A fit from [esem()].
#' @param ... The options of the rotation. See [list_options()].
#' @return An object of class `esem_fit`.
#' @examples
#' fit <- esem('efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6', holzinger)
#' rotate_fit(fit, rotation = "quartimin")$standardised_loadings
#' @export
rotate_fit <- function(fit, ...) {
  create_fit(run_procedure("rotate", list(...), list(convert_fit(fit))))
}

#' Save and load a fit
#'
#' The file is JSON, which the `esem` command, the Python package and later versions also read. It contains no rows, so
#' a loaded fit cannot be bootstrapped, and it needs new data for factor scores.
#'
#' @param fit A fit from [esem()].
#' @param path The path of the file.
#' @return `save_fit()` returns `path` invisibly, and `load_fit()` an object of class `esem_fit`.
#' @examples
#' path <- tempfile(fileext = ".json")
#' save_fit(esem("visual =~ x1 + x2 + x3 + x9", holzinger), path)
#' load_fit(path)
#' @export
save_fit <- function(fit, path) {
  query_fit(fit, "save_fit", convert_path(path, "path"))
  invisible(path)
}

#' @rdname save_fit
#' @export
load_fit <- function(path) {
  create_fit(run_procedure("report", list(), list(create_path_input(path, "path"))))
}

# The state is an environment, so that a restored response and each computed field are kept.
create_fit <- function(request, index = 1L, call = NULL) {
  state <- list2env(request$fit_summaries[[index]], parent = emptyenv())
  state$request <- request
  state$index <- index
  state$pointer <- request$pointer
  state$pointer_index <- index
  if (reads_files(request)) {
    # The files may have changed when the fit is restored. A fit with numbers that are not finite has no JSON.
    state$json <- tryCatch(run_query(request$pointer, "fit_json", fit_index = index), esem_error = function(error) NULL)
  }
  fit <- list(call = call, state = state)
  class(fit) <- "esem_fit"
  fit
}

reads_files <- function(request) {
  for (input in c(request$models, list(request$data))) {
    if (identical(input$kind, "path")) {
      return(TRUE)
    }
  }
  is.character(request$options[["target"]])
}

get_state <- function(fit) {
  if (!inherits(fit, "esem_fit")) stop_type("fit", "a fit from esem()", fit)
  .subset2(fit, "state")
}

convert_fit <- function(fit) {
  get_state(fit)
  convert_model(fit, "fit")
}

# Returns the state of `fit` with a valid pointer.
restore_fit <- function(fit) {
  state <- get_state(fit)
  if (.Call(native_is_valid_pointer, state$pointer)) {
    return(state)
  }
  request <- state$request
  index <- state$index
  pointer <- tryCatch(restore_response(request), esem_error = function(error) if (is.null(state$json)) stop(error))
  summary <- request$fit_summaries[index][[1L]]
  is_unchanged <- !is.null(pointer) && isTRUE(all.equal(summary$estimates, state$estimates, tolerance = 1e-5))
  if (!is_unchanged && !is.null(state$json)) {
    saved_fit <- list(kind = "json", name = "fit", value = state$json)
    pointer <- run_procedure("report", list(), list(saved_fit), is_quiet = TRUE)$pointer
    index <- 1L
  } else if (!is_unchanged) {
    signal_warning("this version of esemfit computes other estimates than those of the stored fit, and replaces them")
    list2env(summary, state)
  }
  state$pointer <- pointer
  state$pointer_index <- index
  state
}

query_fit <- function(fit, name, argument = "") {
  state <- restore_fit(fit)
  run_query(state$pointer, name, argument, state$pointer_index)
}
