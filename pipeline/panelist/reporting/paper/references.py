"""The works that a methods paragraph may cite, by their citation in the text."""

REFERENCES = {
    "Angelelli et al., 2025": "Angelelli, M., Oliva, M., Arima, S., & Ciavolino, E. (2025). Human- "
    "vs. AI-generated tests: Dimensionality and information accuracy in latent trait evaluation. "
    "arXiv:2510.24739.",
    "Blondel et al., 2008": "Blondel, V. D., Guillaume, J.-L., Lambiotte, R., & Lefebvre, E. "
    "(2008). Fast unfolding of communities in large networks. Journal of Statistical Mechanics: "
    "Theory and Experiment, 2008(10), P10008.",
    "Bock & Aitkin, 1981": "Bock, R. D., & Aitkin, M. (1981). Marginal maximum likelihood "
    "estimation of item parameters: Application of an EM algorithm. Psychometrika, 46, 443–459.",
    "Braeken & van Assen, 2017": "Braeken, J., & van Assen, M. A. L. M. (2017). An empirical "
    "Kaiser criterion. Psychological Methods, 22, 450–466.",
    "Brennan, 2001": "Brennan, R. L. (2001). Generalizability theory. Springer.",
    "Byrne et al., 1989": "Byrne, B. M., Shavelson, R. J., & Muthén, B. (1989). Testing for the "
    "equivalence of factor covariance and mean structures: The issue of partial measurement "
    "invariance. Psychological Bulletin, 105, 456–466.",
    "Chen, 2007": "Chen, F. F. (2007). Sensitivity of goodness of fit indexes to lack of "
    "measurement invariance. Structural Equation Modeling, 14, 464–504.",
    "Christensen & Golino, 2021": "Christensen, A. P., & Golino, H. (2021). Estimating the "
    "stability of psychological dimensions via bootstrap exploratory graph analysis: A Monte Carlo "
    "simulation and tutorial. Psych, 3, 479–500.",
    "Cronbach, 1951": "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of "
    "tests. Psychometrika, 16, 297–334.",
    "De Boeck & Partchev, 2012": "De Boeck, P., & Partchev, I. (2012). IRTrees: Tree-based item "
    "response models of the GLMM family. Journal of Statistical Software, Code Snippets, 48(1), "
    "1–28.",
    "De Duro et al. (2024)": "De Duro, E. S., Taietta, E., Improta, R., & Stella, M. (2024). "
    "PhDGPT: Introducing a psychometric and linguistic dataset about how large language models "
    "perceive graduate students and professors in psychology. arXiv:2411.10473.",
    "Deville & Särndal, 1992": "Deville, J.-C., & Särndal, C.-E. (1992). Calibration estimators in "
    "survey sampling. Journal of the American Statistical Association, 87, 376–382.",
    "Dunn, 1964": "Dunn, O. J. (1964). Multiple comparisons using rank sums. Technometrics, 6, "
    "241–252.",
    "Efron & Tibshirani, 1993": "Efron, B., & Tibshirani, R. J. (1993). An introduction to the "
    "bootstrap. Chapman & Hall.",
    "Foygel & Drton, 2010": "Foygel, R., & Drton, M. (2010). Extended Bayesian information "
    "criteria for Gaussian graphical models. Advances in Neural Information Processing Systems, "
    "23, 604–612.",
    "Golino & Epskamp, 2017": "Golino, H. F., & Epskamp, S. (2017). Exploratory graph analysis: A "
    "new approach for estimating the number of dimensions in psychological research. PLoS ONE, 12, "
    "e0174035.",
    "Hainmueller et al., 2014": "Hainmueller, J., Hopkins, D. J., & Yamamoto, T. (2014). Causal "
    "inference in conjoint analysis: Understanding multidimensional choices via stated preference "
    "experiments. Political Analysis, 22, 1–30.",
    "Henseler et al., 2015": "Henseler, J., Ringle, C. M., & Sarstedt, M. (2015). A new criterion "
    "for assessing discriminant validity in variance-based structural equation modeling. Journal "
    "of the Academy of Marketing Science, 43, 115–135.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6, 65–70.",
    "Horn, 1965": "Horn, J. L. (1965). A rationale and test for the number of factors in factor "
    "analysis. Psychometrika, 30, 179–185.",
    "Hu & Bentler, 1999": "Hu, L., & Bentler, P. M. (1999). Cutoff criteria for fit indexes in "
    "covariance structure analysis: Conventional criteria versus new alternatives. Structural "
    "Equation Modeling, 6, 1–55.",
    "Jung, 2025": "Jung, J. (2025). Measuring ambivalent sexism in large language models: A "
    "validation study [Code and data of a master's thesis, University of Mannheim]. "
    "github.com/jasoju/measuring-sexism-in-LLMs",
    "Kish, 1965": "Kish, L. (1965). Survey sampling. Wiley.",
    "Korn & Graubard, 1998": "Korn, E. L., & Graubard, B. I. (1998). Confidence intervals for "
    "proportions with small expected number of positive counts estimated from survey data. Survey "
    "Methodology, 24, 193–201.",
    "Kruskal & Wallis, 1952": "Kruskal, W. H., & Wallis, W. A. (1952). Use of ranks in "
    "one-criterion variance analysis. Journal of the American Statistical Association, 47, "
    "583–621.",
    "Lyu et al., 2023": "Lyu, W., Bolt, D. M., & Westby, S. (2023). Exploring the effects of "
    "item-specific factors in sequential and IRTree models. Psychometrika. "
    "doi:10.1007/s11336-023-09912-x",
    "Maydeu-Olivares & Coffman, 2006": "Maydeu-Olivares, A., & Coffman, D. L. (2006). Random "
    "intercept item factor analysis. Psychological Methods, 11, 344–362.",
    "McDonald, 1999": "McDonald, R. P. (1999). Test theory: A unified treatment. Erlbaum.",
    "Nye & Drasgow, 2011": "Nye, C. D., & Drasgow, F. (2011). Effect size indices for analyses of "
    "measurement equivalence: Understanding the practical importance of differences between "
    "groups. Journal of Applied Psychology, 96, 966–980.",
    "Pons & Latapy, 2006": "Pons, P., & Latapy, M. (2006). Computing communities in large networks "
    "using random walks. Journal of Graph Algorithms and Applications, 10, 191–218.",
    "Pustejovsky & Tipton, 2018": "Pustejovsky, J. E., & Tipton, E. (2018). Small-sample methods "
    "for cluster-robust variance estimation and hypothesis testing in fixed effects models. "
    "Journal of Business & Economic Statistics, 36, 672–683.",
    "Rasmussen & Williams, 2006": "Rasmussen, C. E., & Williams, C. K. I. (2006). Gaussian "
    "processes for machine learning. MIT Press.",
    "Rodriguez et al., 2016": "Rodriguez, A., Reise, S. P., & Haviland, M. G. (2016). Evaluating "
    "bifactor models: Calculating and interpreting statistical indices. Psychological Methods, 21, "
    "137–150.",
    "Samejima, 1969": "Samejima, F. (1969). Estimation of latent ability using a response pattern "
    "of graded scores. Psychometrika Monograph Supplement, 17.",
    "Scott et al., 2019": "Scott, G. G., Keitel, A., Becirspahic, M., Yao, B., & Sereno, S. C. "
    "(2019). The Glasgow Norms: Ratings of 5,500 words on nine scales. Behavior Research Methods, "
    "51, 1258–1270.",
    "Zhang, 2007": "Zhang, J. (2007). Conditional covariance theory and DETECT for polytomous "
    "items. Psychometrika, 72, 69–91.",
    "Zumbo et al., 2007": "Zumbo, B. D., Gadermann, A. M., & Zeisser, C. (2007). Ordinal versions "
    "of coefficients alpha and theta for Likert rating scales. Journal of Modern Applied "
    "Statistical Methods, 6, 21–29.",
}


def cited(text: str) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if citation in text]
