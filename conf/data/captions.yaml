_target_: tachisto.paradigms.retrieval.CaptionedImages
root: ???
annotations: ??? # COCO captions JSON, Flickr8k.token.txt, or a CSV of image and caption
# A count or a share. null takes a listed split whole, or else 20% test, 10% val, the rest gallery.
gallery_size: null
val_size: null
test_size: null
order: random # or every_fifth, by name
size: 256
near_copies: true # whether those of a query are kept out of the gallery
pixel_range: null # black and white in 16-bit files, such as [0,4095]; null finds them
