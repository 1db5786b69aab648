// Tiled float32 kernels. A work-group of 16 x 16, or of 256, takes one tile.
// A buffer holds guards too, so each comes with the position of its tensor's first element.
#define SIDE 16
#define GROUP (SIDE * SIDE)

// A tile is four strips of the group's width, so that neighbours read neighbouring elements.
kernel void add(global float* y, long y_at, global const float* a, long a_at,
                global const float* b, long b_at, long count) {
  y += y_at, a += a_at, b += b_at;
  for (int strip = 0; strip < 4; ++strip) {
    const long i = (get_group_id(0) * 4 + strip) * GROUP + get_local_id(0);
    if (i < count) y[i] = a[i] + b[i];
  }
}

// A group takes a row. Each item sums one lane of it, and a tree in local memory joins the lanes.
kernel void sum(global float* y, long y_at, global const float* x, long x_at, long length) {
  local float partial[GROUP];
  y += y_at, x += x_at;
  const int lane = get_local_id(0);
  float total = 0;
  for (long i = lane; i < length; i += GROUP) total += x[get_group_id(0) * length + i];
  partial[lane] = total;
  for (int width = GROUP / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < width) partial[lane] += partial[lane + width];
  }
  if (lane == 0) y[get_group_id(0)] = partial[0];
}

// Tiles of both factors pass through local memory, padded with zeros at the edges.
kernel void matmul(global float* y, long y_at, global const float* a, long a_at,
                   global const float* b, long b_at, long m, long k, long n) {
  local float a_tile[SIDE][SIDE];
  local float b_tile[SIDE][SIDE];
  y += y_at, a += a_at, b += b_at;
  const int i = get_local_id(1), j = get_local_id(0);
  const long row = get_global_id(1), column = get_global_id(0);
  float total = 0;
  for (long first = 0; first < k; first += SIDE) {
    a_tile[i][j] = row < m && first + j < k ? a[row * k + first + j] : 0;
    b_tile[i][j] = first + i < k && column < n ? b[(first + i) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int p = 0; p < SIDE; ++p) total = fma(a_tile[i][p], b_tile[p][j], total);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && column < n) y[row * n + column] = total;
}

// Pushes everything else out of the caches.
kernel void touch(global uint* filler) { ++filler[get_global_id(0)]; }
