defaults: [number_arrays, _self_]
sets: [nasr_standard, nasr_area, nasr_shapes]
numbers: [1, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]
