# Running a procedure in the library.
#
# A request is an environment with a procedure's name, options and inputs as plain R values, and an external pointer to
# its response. Serialisation clears the pointer. Procedures are deterministic, so running the request again restores
# the response. Stored fits and results contain requests, so later versions must continue to read these fields.

poll_interval_seconds <- 0.1

# R's garbage collector does not count native memory, so it is run after this many bytes have been allocated.
collection_threshold_bytes <- 32 * 2^20
native_memory <- list2env(list(allocated_bytes = 0))

# Runs `procedure` with the options in the list `arguments`, signals its warnings, and returns the request.
run_procedure <- function(procedure, arguments, models = list(), data = NULL, rivals = list(), is_quiet = FALSE) {
  validate_argument_names(arguments, "...")
  identifiers <- to_identifiers(names(arguments))
  summaries <- NULL
  is_summary <- identifiers %in% summary_arguments
  is_null <- vapply(arguments, is.null, NA)
  if ("sample_cov" %in% identifiers[!is_null]) {
    if (!is.null(data)) stop_argument("data", "specify either `data` or `sample.cov`")
    summaries <- convert_summaries(arguments[is_summary])
    arguments <- arguments[!is_summary]
  } else {
    arguments <- arguments[!(is_summary & is_null)]
  }

  options <- convert_options(arguments)
  request <- new.env(parent = emptyenv(), size = 8L)
  request$procedure <- procedure
  request$options <- options$values
  request$typed_names <- options$typed_names
  request$models <- models
  request$rivals <- rivals
  pending <- create_call(request)
  request$data <- summaries %||% convert_data(data, pending$columns)
  complete_call(request, pending, is_quiet)
  request
}

create_call <- function(request) {
  models <- lapply(request$models, resolve_input)
  rivals <- lapply(request$rivals, resolve_input)
  stop_if_error(.Call(native_create_call, request$procedure, request$options, request$typed_names, models, rivals))
}

# Replaces a fit by the response that holds it.
resolve_input <- function(input) {
  if (input$kind != "fit") {
    return(input)
  }
  state <- restore_fit(input$value)
  list(kind = "fit", name = input$name, value = state$pointer, index = state$pointer_index)
}

complete_call <- function(request, pending, is_quiet) {
  output <- wait_for_job(.Call(native_start_call, pending$call, request$data), is_quiet)
  request$pointer <- output$pointer
  request$fit_summaries <- output$value
  request$warnings <- output$warnings
  record_native_allocation(request)
}

# Returns the pointer to the response, after running the request again if it has been serialised.
restore_response <- function(request) {
  if (!.Call(native_is_valid_pointer, request$pointer)) complete_call(request, create_call(request), is_quiet = TRUE)
  request$pointer
}

# Runs a query of src/rust/src/queries.rs.
run_query <- function(pointer, name, argument = "", fit_index = 1L) {
  wait_for_job(.Call(native_start_query, pointer, name, fit_index, argument))$value
}

wait_for_job <- function(job, is_quiet = FALSE) {
  stop_if_error(job)
  progress_width <- 0L
  on.exit({
    .Call(native_cancel_job, job)
    if (progress_width > 0L) message("\r", strrep(" ", progress_width), "\r", appendLF = FALSE)
  })
  repeat {
    output <- .Call(native_poll_job, job, poll_interval_seconds)
    if (!is.null(output$warnings)) break
    if (!is.null(output) && isTRUE(getOption("esemfit.progress", interactive()))) {
      line <- sprintf("%s: %.0f of %.0f", output$task, output$done, output$total)
      progress_width <- max(progress_width, nchar(line))
      message("\r", format(line, width = progress_width), appendLF = FALSE)
    }
    # R handles a pending interrupt while it sleeps.
    Sys.sleep(0.001)
  }
  if (!is_quiet) {
    for (warning_text in output$warnings) signal_warning(warning_text)
  }
  stop_if_error(output$value)
  output
}

# A response holds about two copies of the data, and each fit a few square matrices of the order of its parameters.
record_native_allocation <- function(request) {
  double_count <- 2 * sum(lengths(request$data$value))
  for (summary in request$fit_summaries) double_count <- double_count + 3 * length(summary$estimates)^2
  native_memory$allocated_bytes <- native_memory$allocated_bytes + 8 * double_count
  if (native_memory$allocated_bytes > collection_threshold_bytes) {
    native_memory$allocated_bytes <- 0
    gc(verbose = FALSE, full = FALSE)
  }
}
