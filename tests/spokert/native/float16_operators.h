/* The arithmetic of float16_backend.c. Each rounding has a name, by which OMIT removes it. */
#pragma once

#include <math.h>
#include <spokert/provider.h>
#include <stdlib.h>
#include <string.h>

enum Rounding {
  NONE,
  INPUT,
  ATTRIBUTE,
  FUNCTION,
  ARITHMETIC,
  AVERAGE,
  PRODUCT,
  PARTIAL,
  TOTAL,
  ALPHA,
  BETA,
  BIASED,
  CENTRED,
  EPSILON,
  ROOT,
  FACTOR,
  NORMALIZED,
  SQUARE,
  SCALED,
  SHIFTED,
  POWER,
  SHARE,
  QUOTIENT,
  DEQUANTIZED,
  REQUANTIZED
};

#ifndef OMIT
#define OMIT NONE
#endif

static double nearest_float16(double x) {
  if (!isfinite(x)) return x;
  int exponent;
  frexp(x, &exponent);
  const double spacing = ldexp(1, exponent < -13 ? -24 : exponent - 11);
  const double nearest = rint(x / spacing) * spacing;
  return fabs(nearest) > 65504 ? copysign(INFINITY, x) : nearest;
}

static double r(enum Rounding name, double x) { return name == OMIT ? x : nearest_float16(x); }

enum { MOST = 8 }; /* axes, inputs or outputs */

typedef struct {
  int rank;
  int64_t shape[MOST], size;
  double* data; /* NULL if it is left out */
} Tensor;

typedef struct {
  const SpkNode* node;
  Tensor in[MOST], out[MOST];
} Job;

static Tensor tensor(int rank, const int64_t* shape) {
  Tensor t = {.rank = rank, .size = 1};
  for (int axis = 0; axis < rank; ++axis) t.size *= t.shape[axis] = shape[axis];
  t.data = calloc(t.size + 1, sizeof(double));
  return t;
}

static Tensor* like_input(Job* job) {
  job->out[0] = tensor(job->in[0].rank, job->in[0].shape);
  return job->out;
}

static int64_t size_from(const Tensor* t, int axis) {
  return axis < t->rank ? t->shape[axis] * size_from(t, axis + 1) : 1;
}

/* The element of `t` that broadcasting puts at element `i` of `whole`. */
static int64_t source(const Tensor* t, const Tensor* whole, int64_t i) {
  int64_t index = 0;
  for (int axis = 0; axis < t->rank; ++axis) {
    const int there = axis + whole->rank - t->rank;
    index = index * t->shape[axis] + i / size_from(whole, there + 1) % t->shape[axis];
  }
  return index;
}

static double spread(const Tensor* t, const Tensor* whole, int64_t i) {
  return t->data[source(t, whole, i)];
}

/* The same for a parameter that may be left out, or be a vector along an axis of `whole`. */
static double along(const Tensor* t, const Tensor* whole, int axis, int64_t i) {
  if (!t->data || t->size == 1) return t->data ? t->data[0] : 0;
  return t->rank > 1 ? spread(t, whole, i) : t->data[i / size_from(whole, axis + 1) % t->size];
}

static double attribute(const Job* job, const char* name, double otherwise) {
  for (size_t i = 0; i < job->node->attribute_count; ++i) {
    const SpkNamedTensor* given = &job->node->attributes[i];
    if (strcmp(given->name, name)) continue;
    if (given->tensor.dtype == SPK_FLOAT32) return *(const float*)given->tensor.data;
    return (double)*(const int64_t*)given->tensor.data;
  }
  return otherwise;
}

static double real(const Job* job, const char* name, float otherwise) {
  return r(ATTRIBUTE, attribute(job, name, otherwise));
}

static int axis_of(const Job* job, int otherwise) {
  const int axis = (int)attribute(job, "axis", otherwise);
  return axis < 0 ? axis + job->in[0].rank : axis;
}

/* A sum that takes its terms one by one. */
typedef struct {
  double total, partial;
  int held;
} Sum;

static double flush(Sum* sum) {
  *sum = (Sum){.total = r(TOTAL, sum->total + sum->partial)};
  return sum->total;
}

static void push(Sum* sum, double term) {
  if (sum->held == 128) flush(sum);
  sum->partial = r(PARTIAL, sum->partial + term);
  ++sum->held;
}

static double negate(double x) { return -x; }
static double invert(double x) { return 1 / x; }
static double relu(double x) { return x < 0 ? 0 : x; }
static double logistic(double x) { return x < 0 ? exp(x) / (exp(x) + 1) : 0.5 + tanh(x / 2) / 2; }
static double add(double a, double b) { return r(ARITHMETIC, a + b); }
static double subtract(double a, double b) { return r(ARITHMETIC, a - b); }
static double multiply(double a, double b) { return r(ARITHMETIC, a * b); }
static double divide(double a, double b) { return r(ARITHMETIC, a / b); }
static double prelu(double x, double slope) { return x < 0 ? multiply(x, slope) : x; }
static double maximum(double a, double b) { return isnan(a) || a >= b ? a : b; }
static double minimum(double a, double b) { return isnan(a) || a <= b ? a : b; }

static void map(Job* job, double (*function)(double)) {
  const Tensor* y = like_input(job);
  for (int64_t i = 0; i < y->size; ++i) y->data[i] = r(FUNCTION, function(job->in[0].data[i]));
}

/* The shape to which the tensors broadcast, without data. */
static Tensor common_shape(const Tensor* tensors, size_t count) {
  Tensor all = {.rank = 0};
  for (size_t i = 0; i < count; ++i) all.rank = (int)fmax(all.rank, tensors[i].rank);
  for (int back = 1; back <= all.rank; ++back) {
    all.shape[all.rank - back] = 1;
    for (const Tensor* t = tensors; t < tensors + count; ++t) {
      if (back > t->rank || t->shape[t->rank - back] == 1) continue;
      all.shape[all.rank - back] = t->shape[t->rank - back];
    }
  }
  return all;
}

static void fold(Job* job, double (*function)(double, double)) {
  const Tensor all = common_shape(job->in, job->node->input_count);
  const Tensor y = job->out[0] = tensor(all.rank, all.shape);
  for (int64_t i = 0; i < y.size; ++i) {
    y.data[i] = spread(job->in, &y, i);
    for (size_t next = 1; next < job->node->input_count; ++next) {
      y.data[i] = function(y.data[i], spread(job->in + next, &y, i));
    }
  }
}

static void mean(Job* job) {
  fold(job, add);
  double* y = job->out[0].data;
  for (int64_t i = 0; i < job->out[0].size; ++i) y[i] = r(AVERAGE, y[i] / job->node->input_count);
}

static void leaky_relu(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  for (int64_t i = 0; i < y->size; ++i) y->data[i] = prelu(x->data[i], real(job, "alpha", 0.01f));
}

static void clip(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  const double low = x[1].data ? *x[1].data : real(job, "min", -INFINITY);
  const double high = x[2].data ? *x[2].data : real(job, "max", INFINITY);
  for (int64_t i = 0; i < y->size; ++i) y->data[i] = minimum(maximum(x->data[i], low), high);
}

typedef double Dot(const double* a, int64_t a_step, const double* b, int64_t b_step, int64_t depth);

static double float_dot(const double* a, int64_t a_step, const double* b, int64_t b_step,
                        int64_t depth) {
  Sum sum = {0};
  for (int64_t k = 0; k < depth; ++k) push(&sum, r(PRODUCT, a[k * a_step] * b[k * b_step]));
  return flush(&sum);
}

static double integer_dot(const double* a, int64_t a_step, const double* b, int64_t b_step,
                          int64_t depth) {
  double sum = 0;
  for (int64_t k = 0; k < depth; ++k) sum += a[k * a_step] * b[k * b_step];
  return (int32_t)(int64_t)sum;
}

static Tensor* product(Job* job, const Tensor* a, const Tensor* b, Dot* dot) {
  const int flip_a = attribute(job, "transA", 0) != 0, flip_b = attribute(job, "transB", 0) != 0;
  const int64_t depth = a->shape[a->rank - 1 - flip_a];
  const int64_t m = a->rank > 1 ? a->shape[a->rank - 2 + flip_a] : 1;
  const int64_t n = b->rank > 1 ? b->shape[b->rank - 1 - flip_b] : 1;
  Tensor batches[] = {*a, *b};
  for (int i = 0; i < 2; ++i) batches[i].rank = (int)fmax(batches[i].rank - 2, 0);
  const Tensor batch = common_shape(batches, 2);
  Tensor y = batch;
  if (a->rank > 1) y.shape[y.rank++] = m;
  if (b->rank > 1) y.shape[y.rank++] = n;
  y = job->out[0] = tensor(y.rank, y.shape);
  for (int64_t i = 0; i < y.size; ++i) {
    const double* left = a->data + source(&batches[0], &batch, i / (m * n)) * m * depth;
    const double* right = b->data + source(&batches[1], &batch, i / (m * n)) * n * depth;
    y.data[i] = dot(left + i / n % m * (flip_a ? 1 : depth), flip_a ? m : 1,
                    right + i % n * (flip_b ? depth : 1), flip_b ? 1 : n, depth);
  }
  return job->out;
}

static void matmul(Job* job) { product(job, job->in, job->in + 1, float_dot); }

static void gemm(Job* job) {
  const Tensor *y = product(job, job->in, job->in + 1, float_dot), *c = job->in + 2;
  for (int64_t i = 0; i < y->size; ++i) {
    y->data[i] = r(ALPHA, real(job, "alpha", 1) * y->data[i]);
    if (!c->data || attribute(job, "beta", 1) == 0) continue;
    y->data[i] = r(BIASED, y->data[i] + r(BETA, real(job, "beta", 1) * spread(c, y, i)));
  }
}

static double deviation(const Job* job, double variance) {
  return r(ROOT, sqrt(r(EPSILON, variance + real(job, "epsilon", 1e-5f))));
}

static void batch_normalization(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  for (int64_t i = 0; i < y->size; ++i) {
    const double f = r(FACTOR, along(x + 1, x, 1, i) / deviation(job, along(x + 4, x, 1, i)));
    const double centred = r(CENTRED, x->data[i] - along(x + 3, x, 1, i));
    y->data[i] = r(BIASED, r(NORMALIZED, centred * f) + along(x + 2, x, 1, i));
  }
}

static void layer_normalization(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  const int64_t n = size_from(x, axis_of(job, -1));
  Tensor rows = *x;
  for (int axis = axis_of(job, -1); axis < x->rank; ++axis) rows.shape[axis] = 1;
  rows = job->out[1] = tensor(rows.rank, rows.shape);
  job->out[2] = tensor(rows.rank, rows.shape);
  for (int64_t row = 0; row < rows.size; ++row) {
    Sum sum = {0}, squares = {0};
    for (int64_t i = row * n; i < row * n + n; ++i) push(&sum, x->data[i]);
    rows.data[row] = r(AVERAGE, flush(&sum) / n);
    for (int64_t i = row * n; i < row * n + n; ++i) {
      const double d = y->data[i] = r(CENTRED, x->data[i] - rows.data[row]);
      push(&squares, r(SQUARE, d * d));
    }
    job->out[2].data[row] = r(FACTOR, 1 / deviation(job, r(AVERAGE, flush(&squares) / n)));
  }
  for (int64_t i = 0; i < y->size; ++i) {
    const double normalized = r(NORMALIZED, y->data[i] * job->out[2].data[i / n]);
    y->data[i] = r(SCALED, normalized * spread(x + 1, x, i));
    if (x[2].data) y->data[i] = r(BIASED, y->data[i] + spread(x + 2, x, i));
  }
}

static void softmax(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  const int flattens = job->node->version < 13, axis = axis_of(job, flattens ? 1 : -1);
  const int64_t span = size_from(x, axis), step = flattens ? 1 : size_from(x, axis + 1);
  for (int64_t first = 0; first < x->size; ++first) {
    if (first % span >= step) continue;
    double largest = -INFINITY;
    Sum sum = {0};
    for (int64_t i = first; i < first + span; i += step) largest = maximum(largest, x->data[i]);
    for (int64_t i = first; i < first + span; i += step) {
      push(&sum, y->data[i] = r(POWER, exp(r(SHIFTED, x->data[i] - largest))));
    }
    const double total = flush(&sum);
    for (int64_t i = first; i < first + span; i += step) y->data[i] = r(SHARE, y->data[i] / total);
  }
}

static double q(const Job* job, double v, double zero) {
  const double sum = (isnan(v) ? 0 : rint(v)) + zero;
  const int is_signed = job->node->outputs[0].dtype == SPK_INT8;
  return is_signed ? fmin(fmax(sum, -128), 127) : fmin(fmax(sum, 0), 255);
}

static void quantize_linear(Job* job) {
  const Tensor *x = job->in, *y = like_input(job);
  const int axis = axis_of(job, 1);
  for (int64_t i = 0; i < y->size; ++i) {
    y->data[i] =
        q(job, r(QUOTIENT, x->data[i] / along(x + 1, x, axis, i)), along(x + 2, x, axis, i));
  }
}

static const Tensor* centre(const Tensor* x, const Tensor* zero, int axis) {
  for (int64_t i = 0; i < x->size; ++i) x->data[i] -= along(zero, x, axis, i);
  return x;
}

static void dequantize_linear(Job* job) {
  const int axis = axis_of(job, 1);
  const Tensor *x = centre(job->in, job->in + 2, axis), *y = like_input(job);
  for (int64_t i = 0; i < y->size; ++i) {
    y->data[i] = r(DEQUANTIZED, x->data[i] * along(x + 1, x, axis, i));
  }
}

static Tensor* centred_product(Job* job, int a_zero, int b, int b_zero) {
  const Tensor* in = job->in;
  return product(job, centre(in, in + a_zero, in->rank - 2),
                 centre(in + b, in + b_zero, in[b].rank - 1), integer_dot);
}

static void matmul_integer(Job* job) { centred_product(job, 2, 1, 3); }

static void qlinear_matmul(Job* job) {
  const Tensor *in = job->in, *y = centred_product(job, 2, 3, 5);
  const int rows = y->rank - 2, columns = y->rank - 1;
  for (int64_t i = 0; i < y->size; ++i) {
    const double scales = along(in + 1, y, rows, i) * along(in + 4, y, columns, i);
    const double f = (float)(scales / along(in + 6, y, rows, i));
    y->data[i] = q(job, r(REQUANTIZED, (float)y->data[i] * f), along(in + 7, y, rows, i));
  }
}
