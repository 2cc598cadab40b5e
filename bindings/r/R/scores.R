# The options that determine how values are read, and those that apply only to the file of a fit.
coding_options <- c("na", "levels", "keep_outliers")
file_options <- c("names", "encoding", "delimiter", "decimal", "sheet", "skip")

#' Compute factor scores
#'
#' @param model A fit from [esem()], or a model as for that function.
#' @param data The rows to score, as for [esem()]. For a fit, `NULL` selects its own rows. They are read with the
#'   missing codes of the fit.
#' @param ... The options `method` (`"regression"`, `"bartlett"` or `"mode"`), `se` and `id`, and with syntax those of
#'   [esem()]. The option `id` requires `data`.
#' @return A data frame with a row for each row of the data and a column for each factor.
#' @seealso [predict.esem_fit()]
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3", holzinger)
#' head(compute_scores(fit, se = TRUE))
#' @export
compute_scores <- function(model, data = NULL, ...) {
  arguments <- list(...)
  if (inherits(model, "esem_fit")) {
    request <- find_data_request(model)
    inherited <- coding_options
    if (is.null(data)) {
      if (!is.null(arguments[["id"]])) stop_argument("id", "this option requires `data`")
      data <- recover_rows(request$data)
      inherited <- c(inherited, file_options)
    }
    inherited <- setdiff(intersect(inherited, names(request$options)), to_identifiers(names(arguments)))
    arguments <- c(arguments, request$options[inherited])
  }
  run_query(run_procedure("scores", arguments, list(convert_model(model)), data)$pointer, "tables")$scores
}

# Returns the request that read the data of `fit`, which differs from its own if it was rotated or compared.
find_data_request <- function(fit) {
  state <- get_state(fit)
  models <- state$request$models
  if (models[[1L]]$kind == "fit") find_data_request(models[[state$index]]$value) else state$request
}

recover_rows <- function(input) {
  if (is.null(input) || input$kind == "summaries") {
    stop_argument("data", "the fit has no rows, since it was loaded or fitted to a matrix; specify the rows to score")
  }
  if (input$kind == "path") input$value else list2DF(Filter(Negate(is.null), input$value))
}
