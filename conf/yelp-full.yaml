# Table 1's column Yelp F. at full size. Run it in the folder that holds Zhang, Zhao and LeCun's yelp_review_full_csv.
# Without a GPU, add --set resources.gpus=0 and expect months of one core.
name: yelp-full
task: {kind: file, path: yelp_review_full_csv/train.csv, test: yelp_review_full_csv/test.csv}
sizes: all
theorem: false
seeds: 5
limits: {seconds: 1.0e+8, gigabytes: 64}
resources: {gpus: 1}
studies:
  tfidf:
    learner: {kind: tfidf}
    space: {penalty: [0.001, 0.01, 0.1]}
    resources: {gpus: 0}
  char-cnn:
    learner: {kind: char_cnn}
  bert:
    learner: {kind: bert}
  static:
    learner: {kind: grow, layout: proof}
    task: {embedding: {states: static}}
  contextual:
    learner: {kind: grow, layout: proof}
    task: {embedding: {states: contextual}}
