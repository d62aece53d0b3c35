from conforming import InFull


class TestTransformers(InFull):
    runtime = "transformers"
    compared = 33


class TestCTranslate2(InFull):
    runtime = "ctranslate2"
    compared = 26
