#' Parts of a fit
#'
#' The names and columns are those of the `esem` command's JSON.
#'
#' `fit$name` computes a part when it is first used. The parts include `converged`, `admissible`, `n`, `estimator`,
#' `exact_fit`, `groups`, `rotations`, `reliability`, `diagnostics`, `syntax`, and the matrices `loadings`,
#' `standardised_loadings`, `factor_covariances` and `factor_correlations`. With several groups, a matrix is a list with
#' an element for each.
#'
#' @param fit,x A fit from [esem()].
#' @param measures The names of the indices, or `NULL` for all. lavaan's names, such as `"cfi.robust"`, are accepted.
#' @param name The name of a part.
#' @return `fit_measures()` returns a named numeric vector, with `NA` for an undefined index. `parameter_estimates()`
#'   and `modification_indices()` return a data frame with a row for each parameter.
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", holzinger)
#' fit_measures(fit, c("chisq_scaled", "df", "cfi_robust"))
#' parameter_estimates(fit)
#' head(modification_indices(fit))
#' fit$standardised_loadings
#' @export
fit_measures <- function(fit, measures = NULL) {
  state <- get_state(fit)
  indices <- state$index_values
  if (length(indices) == 0L) {
    message <- "the model did not converge, so it has no fit indices; simplify the model or specify start values"
    stop(errorCondition(message, class = c("esem_convergence_error", "esem_error")))
  }
  names(indices) <- state$index_names
  if (is.null(measures)) {
    return(indices)
  }
  if (!is.character(measures)) stop_type("measures", "the names of indices", measures)
  positions <- match(tolower(to_identifiers(measures)), names(indices))
  if (anyNA(positions)) {
    unknown <- measures[is.na(positions)][[1L]]
    stop_argument("measures", "this fit has no index `", unknown, "`; see names(fit_measures(fit))")
  }
  stats::setNames(indices[positions], measures)
}

#' @rdname fit_measures
#' @export
parameter_estimates <- function(fit) {
  get_field(fit, "parameters")
}

#' @rdname fit_measures
#' @export
modification_indices <- function(fit) {
  get_field(fit, "modindices")
}

#' @rdname fit_measures
#' @export
`$.esem_fit` <- function(x, name) {
  if (name == "call") .subset2(x, "call") else get_field(x, name)
}

#' @export
.DollarNames.esem_fit <- function(x, pattern = "") {
  grep(pattern, c("call", .Call(native_list_fit_fields)), value = TRUE)
}

get_field <- function(fit, name) {
  state <- get_state(fit)
  if (!name %in% names(state$fields)) {
    value <- query_fit(fit, "fit_field", name)
    state$fields[name] <- list(value)
  }
  state$fields[[name]]
}
