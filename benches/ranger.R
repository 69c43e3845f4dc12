# Times R's ranger on the files that libraries.py wrote, and prints the fit time in seconds.
settings <- as.list(as.integer(commandArgs(trailingOnly = TRUE)))
names(settings) <- c("columns", "is_classifier", "trees", "mtry", "threads")

read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)
read_table <- function(name) {
  names <- list(NULL, paste0("x", seq_len(settings$columns)))
  matrix(read_doubles(name), ncol = settings$columns, byrow = TRUE, dimnames = names)
}
x <- read_table("X")
y <- if (settings$is_classifier) factor(read_doubles("y")) else read_doubles("y")

library(ranger)
fit_forest <- function(rows) {
  ranger(
    x = x[rows, ], y = y[rows], num.trees = settings$trees, mtry = settings$mtry, min.node.size = 1,
    oob.error = FALSE, num.threads = settings$threads, verbose = FALSE, seed = 1
  )
}
invisible(suppressWarnings(fit_forest(1:20))) # This warm-up call loads the package's code.
cat(system.time(forest <- fit_forest(TRUE))[["elapsed"]])

predicted <- predict(forest, read_table("X_test"), num.threads = settings$threads)$predictions
writeBin(as.numeric(as.character(predicted)), "predicted")
