"""scikit-learn's estimators, by the kind of data that they are fitted to."""

from sklearn import (
    calibration,
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    random_projection,
    svm,
    tree,
)
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline, make_union

LOGISTIC = linear_model.LogisticRegression()
TREE = tree.DecisionTreeClassifier(max_depth=4)
COMMITTEE = [("linear", LOGISTIC), ("tree", TREE)]

CLASSIFIERS = {
    "logistic": make_pipeline(preprocessing.StandardScaler(), LOGISTIC),
    "ridge": linear_model.RidgeClassifier(),
    "sgd": linear_model.SGDClassifier(loss="modified_huber"),
    "linear_svc": svm.LinearSVC(),
    "svc": svm.SVC(),
    "svc_probabilities": svm.SVC(kernel="poly", probability=True),
    "nu_svc": svm.NuSVC(nu=0.2, kernel="sigmoid"),
    "tree": TREE,
    "random_forest": ensemble.RandomForestClassifier(10),
    "extra_trees": ensemble.ExtraTreesClassifier(6, max_depth=3),
    "gradient_boosting": ensemble.GradientBoostingClassifier(n_estimators=5),
    "histogram_boosting": ensemble.HistGradientBoostingClassifier(max_iter=5),
    "ada_boost": ensemble.AdaBoostClassifier(n_estimators=4),
    "bagging": ensemble.BaggingClassifier(n_estimators=3, max_features=3),
    "voting": ensemble.VotingClassifier(COMMITTEE, flatten_transform=False),
    "stacking": ensemble.StackingClassifier(COMMITTEE, cv=2),
    "calibrated_sigmoid": calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    "calibrated_isotonic": calibration.CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2),
    "one_vs_rest": multiclass.OneVsRestClassifier(LOGISTIC),
    "gaussian_bayes": naive_bayes.GaussianNB(),
    "bernoulli_bayes": naive_bayes.BernoulliNB(),
    "linear_discriminant": discriminant_analysis.LinearDiscriminantAnalysis(),
    "quadratic_discriminant": discriminant_analysis.QuadraticDiscriminantAnalysis(),
    "neighbors": neighbors.KNeighborsClassifier(3),
    "perceptron": neural_network.MLPClassifier((6, 4), max_iter=20),
}

REGRESSORS = {
    "linear_regression": linear_model.LinearRegression(),
    "bayesian_ridge": linear_model.BayesianRidge(),
    "tweedie": linear_model.TweedieRegressor(link="log"),
    "neighbors_regression": neighbors.KNeighborsRegressor(3, weights="distance", p=1),
    "gaussian_process": gaussian_process.GaussianProcessRegressor(alpha=0.1),
    "perceptron_regression": neural_network.MLPRegressor(hidden_layer_sizes=6, max_iter=20),
}

# ONNX Runtime does not take these in double precision.
FLOAT_REGRESSORS = {
    "svr": svm.SVR(),
    "forest_regression": ensemble.RandomForestRegressor(5),
    "boosted_regression": ensemble.GradientBoostingRegressor(n_estimators=5),
    "ada_boost_regression": ensemble.AdaBoostRegressor(n_estimators=4),
    "radius_regression": neighbors.RadiusNeighborsRegressor(99),
}

WITH_MARGINS = {
    name: CLASSIFIERS[name]
    for name in ("sgd", "svc_probabilities", "gradient_boosting", "histogram_boosting", "ada_boost")
}
WITH_PATHS = {name: CLASSIFIERS[name] for name in ("tree", "extra_trees")}
WITH_DISTANCES = {
    "gaussian_process": REGRESSORS["gaussian_process"],
    "neighbors_regression": neighbors.KNeighborsRegressor(3),
}

MULTIPLE_TARGETS = {
    "elastic_net": linear_model.MultiTaskElasticNet(0.1),
    "extra_trees": ensemble.ExtraTreesRegressor(3),
    "least_squares": cross_decomposition.PLSRegression(),
    "each_target": multioutput.MultiOutputRegressor(svm.LinearSVR()),
}

MULTIPLE_LABELS = {
    "random_forest": ensemble.RandomForestClassifier(3),
    "each_label": multioutput.MultiOutputClassifier(LOGISTIC),
    "perceptron": neural_network.MLPClassifier(4, max_iter=20),
}

TRANSFORMERS = {
    "scalers": make_union(
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.RobustScaler(),
        preprocessing.MaxAbsScaler(),
    ),
    "normalizers": make_union(*map(preprocessing.Normalizer, ("l1", "l2", "max"))),
    "binarizer": preprocessing.Binarizer(threshold=0.2),
    "bins": preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
    "polynomial": preprocessing.PolynomialFeatures(2),
    "power": preprocessing.PowerTransformer(),
    "quantiles": preprocessing.QuantileTransformer(n_quantiles=10),
    "pca": decomposition.PCA(3, whiten=True),
    "kernel_pca": decomposition.KernelPCA(3, kernel="rbf"),
    "projection": random_projection.GaussianRandomProjection(3),
    "selection": feature_selection.SelectKBest(k=2),
    "columns": compose.make_column_transformer(
        (preprocessing.StandardScaler(), [0, 3]), remainder="passthrough"
    ),
    "one_vs_one": multiclass.OneVsOneClassifier(svm.LinearSVC()),
    "k_means": cluster.KMeans(3),
    "mixture": mixture.GaussianMixture(2),
    "isolation_forest": ensemble.IsolationForest(n_estimators=3),
    "outlier_factor": neighbors.LocalOutlierFactor(4, novelty=True),
    "one_class_svm": svm.OneClassSVM(),
    "nearest_neighbors": neighbors.NearestNeighbors(n_neighbors=3, radius=None),
    "tree_embedding": ensemble.RandomTreesEmbedding(3, max_depth=2, sparse_output=False),
}

OF_GAPS = {
    "imputer": impute.SimpleImputer(strategy="median"),
    "neighbors_imputer": impute.KNNImputer(n_neighbors=2),
    "histogram_boosting": ensemble.HistGradientBoostingRegressor(max_iter=5),
    "random_forest": ensemble.RandomForestClassifier(5),
}

OF_COUNTS = {
    "one_hot": preprocessing.OneHotEncoder(drop="first"),
    "ordinal": preprocessing.OrdinalEncoder(),
    "multinomial_bayes": naive_bayes.MultinomialNB(),
    "categorical_bayes": naive_bayes.CategoricalNB(),
    "logistic": LOGISTIC,
    "tree": TREE,
}

OF_CATEGORIES = {
    "one_hot": make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore"), LOGISTIC),
    "ordinal": preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    "target_encoder": preprocessing.TargetEncoder(),
    "imputer": impute.SimpleImputer(missing_values="red", strategy="most_frequent"),
    "hasher": feature_extraction.FeatureHasher(8, input_type="string"),
}

OF_TEXT = {
    "word_counts": text.CountVectorizer(ngram_range=(1, 2), lowercase=False),
    "tf_idf": make_pipeline(text.TfidfVectorizer(sublinear_tf=True), LOGISTIC),
    "stop_words": text.TfidfVectorizer(stop_words=["the"], binary=True),
    "characters": text.CountVectorizer(analyzer="char", ngram_range=(2, 3)),
}

OF_RECORDS = {"dictionary": make_pipeline(feature_extraction.DictVectorizer(), LOGISTIC)}
