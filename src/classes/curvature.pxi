# The Hessian of the loss, Σ sᵢ · xᵢxᵢᵀ ⊗ (diag pᵢ − pᵢpᵢᵀ): its products, its diagonal and its blocks.

cdef class HessianProduct(LabelledStep):
    cdef const real* table

    cdef double apply(self, Rows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i, v, stride = rows.stride
        cdef const real* p
        cdef real* changes
        cdef vec weighted
        cdef real mean
        if rows.width == 1:
            for i in range(count):
                block[i] *= self.row_weights[first + i] * self.table[first + i]
            return 0
        for i in range(count):
            p, changes, weighted = self.table + (first + i) * stride, block + i * stride, splat(0)
            for v in range(stride // LANES):
                weighted = weighted + load(p + v * LANES) * load(changes + v * LANES)
            mean = lane_sum(weighted)
            for v in range(stride // LANES):
                store(changes + v * LANES,
                      self.row_weights[first + i] * load(p + v * LANES) * (load(changes + v * LANES) - mean))
        return 0


def hessian_product(Rows rows, row_weights, table, direction, product_out):
    """`table` is as `variances` leaves it."""
    cdef HessianProduct step = HessianProduct(None, row_weights)
    step.table = real_data(table)
    rows.run(step, real_data(direction), <real*>real_data(product_out))


cdef class Variances(LabelledStep):
    cdef real* table_out

    cdef double apply(self, Rows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i = 0, v, stride = rows.stride
        cdef real* p
        cdef vec score
        if rows.width == 1:
            while i < count:
                score = load_some(block + i, count - i)
                store(block + i, sigmoid(score) * sigmoid(-score))
                i += LANES
        else:
            for i in range(count):
                p = block + i * stride
                rescale(p, rows.width, 1 / exponentiate(p, rows.width, largest_score(p, rows.width), p), p)
        if self.table_out:
            memcpy(self.table_out + first * stride, block, count * stride * sizeof(real))
        for i in range(count):
            p = block + i * stride
            if rows.width == 1:
                p[0] *= self.row_weights[first + i]
            else:
                for v in range(stride // LANES):
                    store(p + v * LANES,
                          self.row_weights[first + i] * load(p + v * LANES) * (splat(1) - load(p + v * LANES)))
        return 0


def variances(Rows rows, row_weights, weights, Rows target=None, sums_out=None, table_out=None):
    """Sum s·p·(1 − p) by feature, with the values of `target`.

    The table gets each row's probabilities or, where two labels share a score, their product.
    """
    cdef Variances step = Variances(None, row_weights)
    step.table_out = <real*>real_data(table_out)
    rows.run(step, real_data(weights), <real*>real_data(sums_out), target)


cdef void add_outer_products(
    Rows rows, const real* row_weights, Py_ssize_t start, Py_ssize_t end, real* gram
) noexcept nogil:
    cdef Py_ssize_t i, e, d = rows.n_predicates
    cdef real amount
    cdef Row row
    for i in range(start, end):
        row = rows.row(i)
        for e in range(row.size):
            amount = row_weights[i] * row.values[e] if row.values else row_weights[i]
            scatter_column(gram + row.columns[e] * (d + 1), 1, row.columns, row.values, e + 1, amount)
            gram[row.columns[e] * (d + 1) + d] += amount
        gram[d * (d + 1) + d] += row_weights[i]


def half_gram(Rows rows, row_weights, real[:, ::1] gram_out):
    """Σ hᵢ·xᵢxᵢᵀ with a 1 appended to each x. Each pair of columns is counted on one side of the diagonal only."""
    cdef const real* weights = real_data(row_weights)
    cdef Py_ssize_t size = gram_out.shape[0] * gram_out.shape[1], start = 0, count
    cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / (rows.row_work / rows.stride) ** 2) + rows.n_parts
    cdef int part, n_parts = rows.n_parts
    cdef Scratch copies = Scratch(n_parts, size * sizeof(real))
    while start < rows.n_rows:
        count = min(chunk_rows, rows.n_rows - start)
        for part in prange(n_parts, nogil=True, num_threads=n_parts):
            add_outer_products(rows, weights, start + share_start(count, part, n_parts),
                               start + share_start(count, part + 1, n_parts), <real*>copies.part(part))
        PyErr_CheckSignals()
        start += count
    gram_out[:, :] = 0
    for part in range(n_parts):
        add_scaled(&gram_out[0, 0], 1, <real*>copies.part(part), size)
