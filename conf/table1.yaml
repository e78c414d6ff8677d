# Section 4's three classifiers and the searched sparse encoder on both embeddings, on any file of labelled texts:
#   hardmax run table1 --set task.path=reviews.txt
name: table1
task: {kind: file, path: texts.csv}
sizes: all
theorem: false
seeds: 5
limits: {seconds: 86400}
studies:
  tfidf:
    learner: {kind: tfidf}
    space: {penalty: [0.0001, 0.001, 0.01, 0.1]}
  char-cnn:
    learner: {kind: char_cnn}
    space: {learning_rate: [0.003, 0.01, 0.03]}
  bert:
    learner: {kind: bert}
  static:
    learner: {kind: grow, layout: proof}
    task: {embedding: {states: static}}
    space: &sizes {L_n: {low: 16, high: 1024, log: true}}
  contextual:
    learner: {kind: grow, layout: proof}
    task: {embedding: {states: contextual}}
    space: *sizes
