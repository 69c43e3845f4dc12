# Fits R's randomForest on table.csv, unsupervised unless it has a column "target". Writes the
# proximities over all trees and the outlier scores, and prints the elapsed seconds.
settings <- as.list(as.integer(commandArgs(trailingOnly = TRUE)))
names(settings) <- c("trees", "seed")

suppressMessages(library(randomForest))
x <- read.csv("table.csv", stringsAsFactors = TRUE, na.strings = "")
y <- x[["target"]]
x$target <- NULL
x <- na.roughfix(x) # randomForest rejects missing values, so impute medians and modes.

set.seed(settings$seed)
cat(system.time({
  forest <- randomForest(x, y, ntree = settings$trees, proximity = TRUE, oob.prox = FALSE)
  scores <- outlier(forest$proximity, y)
})[["elapsed"]])

writeBin(as.vector(forest$proximity), "proximities", size = 4)
writeBin(as.vector(scores), "scores")
