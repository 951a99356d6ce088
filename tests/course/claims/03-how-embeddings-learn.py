from sklearn.manifold import trustworthiness

flat = PCA(2).fit_transform(model.vectors([str(point) for point in range(600)]))
claim("The points come back in their true order", error < 0.1 and trustworthiness(places, flat) > 0.97, error)
truth, found, _ = procrustes(places, flat)
in_corners = (np.abs(places - 0.5) > 0.4).all(axis=1)
reach = np.linalg.norm(found[in_corners], axis=1).mean() / np.linalg.norm(truth[in_corners], axis=1).mean()
claim("its corners are rounded", reach < 0.9, reach)
claim("The training edges score highest", mrr.idxmax() == "train", mrr)
claim("far above chance", mrr[["valid", "test"]].min() > 8 * mrr["chance"], mrr)
claim("make it harder to find", plane_error > error, plane_error, error)
few, many = single.history.iloc[-1], run.history.iloc[-1]
claim("The loss is far lower with one negative", few["loss"] < many["loss"] / 3, few, many)
claim("the model is no better", few["valid_mrr"] < many["valid_mrr"] + 0.02, few, many)
claim("Even the true places score under 0.3", ideal < 0.3, ideal)
