#' Results and their reports
#'
#' The result of a procedure is a list of class `esem_result`. Its elements are the keys of the `esem` command's JSON,
#' with tables as data frames, and `fits`, a named list of the fits within it. Printing it shows the report.
#'
#' `write_report()` writes the report with its figures. For a fit, that is the tables, figures and paragraphs of a
#' results section, with simulated cutoffs. `export_report()` writes each table and figure to a file of its own.
#'
#' A result survives [saveRDS()]. Plotting such a copy, or writing its report, runs the procedure again.
#'
#' @param x A fit or a result.
#' @param path The file, whose extension selects the format: `.html`, `.md`, `.tex` or `.txt`.
#' @param output_directory The directory, which is created if necessary.
#' @param ... For a fit, the options `details`, `modindices`, `tests` and `no_cutoffs`.
#' @return The paths of the files, invisibly.
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3 + x9", holzinger)
#' write_report(fit, tempfile(fileext = ".html"), no_cutoffs = TRUE)
#' @aliases esem_result
#' @export
write_report <- function(x, path, ...) {
  run_query(resolve_report(x, ...), "write_report", convert_path(path, "path"))
  invisible(path)
}

#' @rdname write_report
#' @export
export_report <- function(x, output_directory, ...) {
  invisible(run_query(resolve_report(x, ...), "export_report", convert_path(output_directory, "output_directory")))
}

#' @export
print.esem_result <- function(x, ...) {
  print(summary(x))
  invisible(x)
}

#' @export
summary.esem_result <- function(object, ...) {
  reject_arguments(...)
  structure(attr(object, "report"), class = "esem_summary")
}

create_result <- function(request) {
  result <- run_query(request$pointer, "values")
  tables <- run_query(request$pointer, "tables")
  result[names(tables)] <- tables
  summaries <- request$fit_summaries
  if (length(summaries) > 0L) {
    result$fits <- stats::setNames(lapply(seq_along(summaries), create_fit, request = request), names(summaries))
  }
  classes <- c(paste0("esem_", request$procedure), "esem_result")
  structure(result, report = run_query(request$pointer, "report"), request = request, class = classes)
}

# Returns the pointer to the response whose report represents `x`.
resolve_report <- function(x, ...) {
  if (inherits(x, "esem_fit")) {
    return(request_report(x, list(...))$pointer)
  }
  if (!inherits(x, "esem_result")) stop_type("x", "a fit or the result of a procedure", x)
  reject_arguments(...)
  restore_response(attr(x, "request"))
}

# The report options that were passed to esem() apply unless `arguments` overrides them. The fit's own warnings
# are not signalled again.
request_report <- function(fit, arguments) {
  options <- get_state(fit)$request$options
  inherited <- setdiff(intersect(names(options), list_options("report")), to_identifiers(names(arguments)))
  request <- run_procedure("report", c(arguments, options[inherited]), list(convert_fit(fit)), is_quiet = TRUE)
  known_warnings <- c(get_state(fit)$request$warnings, fit$diagnostics$message)
  for (warning_text in setdiff(request$warnings, known_warnings)) signal_warning(warning_text)
  request
}
