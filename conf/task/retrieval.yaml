_target_: tachisto.paradigms.retrieval.Retrieval
# A list is chosen from on validation. null is the lab's way, or with model=chosen a wide choice.
distance: null # correlation, cosine or euclidean
k: null # 1 borrows the nearest image's caption; more take the consensus of that many images
choose_by: bleu_4
