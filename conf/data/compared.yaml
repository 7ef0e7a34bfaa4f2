_target_: tachisto.paradigms.similarity.ComparedImages
root: ??? # a folder of images, or a NumPy or MATLAB file of them
dissimilarities: null # a CSV, npy or mat file, or a folder of them; one matrix, or one for each person
baselines: null # matrices to score beside the model's
labels: null # a table of the images in the matrices' order; its other columns are baselines
variable: null # which one, if the file holds several sets of matrices
people: null # only these matrices, counted from 1, such as [1]
similarities: false # true if a high value means alike
order: null # text or number, if the names sort in two ways
