/* The C interface of bosky: load a forest and predict. docs/embedding.md is the guide.
 *
 * A model is immutable, and any number of threads may use one at once. Strings are UTF-8 and end
 * with a NUL; those that a model gives out live as long as it does. Pointers must be valid for the
 * sizes given with them, and a null one is reported as BOSKY_STATUS_BAD_ARGUMENT. */

#ifndef BOSKY_H
#define BOSKY_H

/* Written by cbindgen: edit rust/capi/src, then run `make header`. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended. After any but OK, `bosky_last_error` has a message.
typedef enum {
  BOSKY_STATUS_OK = 0,
  // A null pointer, an unknown index or name, or an output buffer of the wrong size.
  BOSKY_STATUS_BAD_ARGUMENT = 1,
  // Rows that the model cannot read: the wrong number of columns, a wrong type, or infinity.
  BOSKY_STATUS_BAD_DATA = 2,
  // The file could not be read.
  BOSKY_STATUS_IO = 3,
  // It is not a model file, or is truncated or damaged.
  BOSKY_STATUS_BAD_FILE = 4,
  // A later release wrote the file.
  BOSKY_STATUS_NEWER_FILE = 5,
  // The system refused memory.
  BOSKY_STATUS_NO_RESOURCES = 6,
  // A fault in bosky itself.
  BOSKY_STATUS_INTERNAL = 7,
} BoskyStatus;

// What a prediction holds.
typedef enum {
  // Each class's probability; the classes of several outputs follow each other.
  BOSKY_TASK_CLASSIFICATION = 0,
  // A number for each output.
  BOSKY_TASK_REGRESSION = 1,
  // A score from -1 to 0, lower for stranger rows.
  BOSKY_TASK_ISOLATION = 2,
  // Nothing of use: the forest only maps rows to leaves.
  BOSKY_TASK_EMBEDDING = 3,
} BoskyTask;

// What a column holds.
typedef enum {
  BOSKY_KIND_NUMBER = 0,
  // Integers that a double would round; `bosky_predict_values` takes them exactly.
  BOSKY_KIND_INTEGER = 1,
  // Times since 1970 in UTC.
  BOSKY_KIND_UTC_TIME = 2,
  // Dates or times since 1970 on a wall clock, in no particular zone.
  BOSKY_KIND_WALL_TIME = 3,
  BOSKY_KIND_DURATION = 4,
  BOSKY_KIND_CATEGORY = 5,
} BoskyKind;

// Which field of a `BoskyValue` is set.
typedef enum {
  // None: a value of all zeros is missing.
  BOSKY_VALUE_TYPE_MISSING = 0,
  // `number`; NaN is missing.
  BOSKY_VALUE_TYPE_NUMBER = 1,
  // `integer`; a boolean is 0 or 1.
  BOSKY_VALUE_TYPE_INTEGER = 2,
  // `text`: a level, a number or an ISO 8601 time. An unknown level is missing.
  BOSKY_VALUE_TYPE_TEXT = 3,
  // `integer`, as the nanoseconds of a duration, or since 1970 on the column's clock.
  BOSKY_VALUE_TYPE_NANOSECONDS = 4,
} BoskyValueType;

// A loaded forest.
typedef struct BoskyModel BoskyModel;

// One cell of any type.
typedef struct {
  // A `BoskyValueType`.
  uint32_t type;
  double number;
  int64_t integer;
  const char *text;
} BoskyValue;

// A model as a whole.
typedef struct {
  BoskyTask task;
  size_t columns;
  size_t outputs;
  // The numbers in one row's prediction.
  size_t width;
  size_t trees;
  // The score below which an isolation forest calls a row an outlier; otherwise NaN.
  double outlier_below;
} BoskyInfo;

// One of a model's columns.
typedef struct {
  // Null if the model's columns have no names.
  const char *name;
  BoskyKind kind;
  // How many levels a category has; otherwise 0.
  size_t levels;
  // The nanoseconds in one unit of a time or duration; otherwise 0.
  int64_t unit;
} BoskyColumn;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Loads a model file into `*out`, which is null on failure. Loading and large batches use
// `threads` threads: 1 stays on the caller's, and 0 takes every core.
BoskyStatus bosky_load(const char *path, size_t threads, BoskyModel **out);

// As `bosky_load`, from the contents of a file. They are not needed once it returns.
BoskyStatus bosky_load_bytes(const uint8_t *bytes, size_t len, size_t threads, BoskyModel **out);

// Frees a model that no thread is using. Null is ignored.
void bosky_free(BoskyModel *model);

// The library's version, such as "1.2.3".
const char *bosky_version(void);

// Predicts `rows` rows of `columns` cells, stored one row after another, into `out`. That must
// not overlap the cells, and `out_len` must be `rows` times the model's width.
//
// NaN is missing, a category's cell comes from `bosky_find_level`, and a time's is a count of its
// column's unit. A quantile forest gives its default quantiles.
BoskyStatus bosky_predict(const BoskyModel *model,
                          const double *cells,
                          size_t rows,
                          size_t columns,
                          double *out,
                          size_t out_len);

// As `bosky_predict`, for cells that are floats.
BoskyStatus bosky_predict_floats(const BoskyModel *model,
                                 const float *cells,
                                 size_t rows,
                                 size_t columns,
                                 double *out,
                                 size_t out_len);

// As `bosky_predict`, for cells of any type. It looks levels up, and keeps every digit of large
// integers and times.
BoskyStatus bosky_predict_values(const BoskyModel *model,
                                 const BoskyValue *cells,
                                 size_t rows,
                                 size_t columns,
                                 double *out,
                                 size_t out_len);

// Describes the model.
BoskyStatus bosky_info(const BoskyModel *model, BoskyInfo *out);

// Describes a column.
BoskyStatus bosky_column(const BoskyModel *model, size_t column, BoskyColumn *out);

// The index of the column with this name.
BoskyStatus bosky_find_column(const BoskyModel *model, const char *name, size_t *out);

// A level of a categorical column, as text.
BoskyStatus bosky_level_name(const BoskyModel *model,
                             size_t column,
                             size_t level,
                             const char **out);

// The cell that stands for a level in `bosky_predict`: its index, or NaN if training never saw it.
BoskyStatus bosky_find_level(const BoskyModel *model, size_t column, const char *name, double *out);

// How many classes one of a classifier's outputs has.
BoskyStatus bosky_class_count(const BoskyModel *model, size_t output, size_t *out);

// A class of one of a classifier's outputs, as text.
BoskyStatus bosky_class_name(const BoskyModel *model,
                             size_t output,
                             size_t index,
                             const char **out);

// The message of this thread's last failed call, valid until its next one; empty if none failed.
const char *bosky_last_error(void);

// As `bosky_predict`, but gives `count` quantiles, each from 0 to 1, for each row and output of a
// quantile forest. `out_len` must be `rows` times the model's outputs times `count`.
BoskyStatus bosky_predict_quantiles(const BoskyModel *model,
                                    const double *cells,
                                    size_t rows,
                                    size_t columns,
                                    const double *quantiles,
                                    size_t count,
                                    double *out,
                                    size_t out_len);

// As `bosky_predict`, but gives a low and a high bound for each row and output of a regressor
// that was fitted with `oob_score=True`. `out_len` must be `rows` times the model's outputs times 2.
BoskyStatus bosky_predict_interval(const BoskyModel *model,
                                   const double *cells,
                                   size_t rows,
                                   size_t columns,
                                   double coverage,
                                   double *out,
                                   size_t out_len);

// As `bosky_predict`, but gives 1 for each class in a row's set and 0 for the others, for a
// classifier that was fitted with `oob_score=True`.
BoskyStatus bosky_predict_set(const BoskyModel *model,
                              const double *cells,
                              size_t rows,
                              size_t columns,
                              double coverage,
                              uint8_t *out,
                              size_t out_len);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BOSKY_H */
