_target_: tachisto.paradigms.number.NumberArrays
sets: [uncontrolled, area, circumference, radius, density, hull, textured]
numbers: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
train_per_class: 10 # images of each set and number that select units
test_per_class: 10 # new ones that measure them
layouts: 40 # arrays in each connectedness condition
# What the sets hold constant, in pixels of 224×224.
radius: 7
total_area: 1200
total_circumference: 400
hull_area: 12000
area_per_item: 800
spaced_radius: 5 # in the density and hull sets
batch_size: 32
