"""Keras models, as functions from their inputs to their outputs."""

from keras import Sequential, layers

from exporters.inputs import Program

IMAGES: dict[str, Program] = {
    "conv_same": lambda nhwc: layers.Conv2D(6, (3, 4), 2, "same", activation="relu6")(nhwc),
    "conv_dilated": lambda nhwc: layers.Conv2D(4, 3, padding="same", dilation_rate=2)(nhwc),
    "conv3d": lambda volume: layers.Conv3D(2, 2, 2, "same")(layers.Permute((3, 4, 2, 1))(volume)),
    "depthwise": lambda nhwc: layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2)(nhwc),
    "separable": lambda nhwc: layers.SeparableConv2D(5, 3, padding="same", dilation_rate=2)(nhwc),
    "transposed_same": lambda nhwc: layers.Conv2DTranspose(3, 3, 2, "same")(nhwc),
    "transposed_valid": lambda nhwc: layers.Conv2DTranspose(3, (2, 4), 3)(nhwc),
    "pools": lambda nhwc: [f(3, 2, "same")(nhwc) for f in (layers.MaxPool2D, layers.AvgPool2D)],
    "upsampling": lambda nhwc: layers.UpSampling2D((2, 3))(layers.Resizing(5, 4)(nhwc)),
    "transposed_pointwise": lambda nhwc: layers.Conv2DTranspose(3, 1, 2, "same")(nhwc),
    "pad_and_crop": lambda nhwc: layers.Cropping2D((1, 2))(layers.ZeroPadding2D((3, 1))(nhwc)),
    "center_crop": lambda nhwc: layers.CenterCrop(8, 8)(nhwc),
    "preprocessing": lambda photo: layers.Rescaling(1 / 127.5, -1)(layers.Resizing(9, 16)(photo)),
    "resizing_cropped": lambda nhwc: layers.Resizing(6, 8, crop_to_aspect_ratio=True)(nhwc),
    "group_norm": lambda nhwc: layers.GroupNormalization(2)(nhwc),
    "classifier": lambda nhwc: Sequential(
        [
            layers.Conv2D(8, 3),
            layers.BatchNormalization(),
            layers.Activation("hard_silu"),
            layers.GlobalAvgPool2D(),
            layers.Dropout(0.5),
            layers.Dense(3, "softmax"),
        ]
    )(nhwc),
}

SEQUENCES: dict[str, Program] = {
    "dense": lambda x: [layers.Dense(5, name)(x) for name in ("selu", "softplus", "silu", "mish")],
    "einsum_dense": lambda x: layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="e")(x),
    "norms": lambda x: [layers.LayerNormalization()(x), layers.UnitNormalization()(x)],
    "conv1d_causal": lambda x: layers.Conv1D(4, 3, padding="causal", dilation_rate=2)(x),
    "transposed1d": lambda x: layers.Conv1DTranspose(4, 4, 2, "same")(x),
    "pools1d": lambda x: [layers.MaxPool1D(2, padding="same")(x), layers.GlobalMaxPool1D()(x)],
    "upsampling1d": lambda x: layers.UpSampling1D(3)(x),
    "merges": lambda x, y: [f([x, y]) for f in (layers.Average(), layers.Dot(2, normalize=True))],
    "lstm": lambda x: layers.LSTM(5, return_sequences=True, return_state=True)(x),
    "gru_backwards": lambda x: layers.GRU(5, go_backwards=True)(x),
    "simple_rnn": lambda x: layers.SimpleRNN(5, return_sequences=True)(x),
    "bidirectional": lambda x: layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x),
    "masked_lstm": lambda ids: layers.LSTM(3)(layers.Embedding(10, 4, mask_zero=True)(ids)),
    "masked_mean": lambda ids: layers.GlobalAvgPool1D()(
        layers.Embedding(10, 4, mask_zero=True)(ids)
    ),
    "repeat_vector": lambda rows: layers.GRU(3, return_sequences=True)(
        layers.RepeatVector(4)(rows)
    ),
    "multi_head_attention": lambda x, y: layers.MultiHeadAttention(2, 4)(
        x, y, use_causal_mask=True
    ),
    "grouped_attention": lambda x: layers.GroupQueryAttention(4, 4, 2)(x, x),
    "additive_attention": lambda x, y: layers.AdditiveAttention()([x, y]),
    "category_encoding": lambda labels: layers.CategoryEncoding(6, "one_hot")(labels),
    "conv_lstm": lambda grid: layers.ConvLSTM1D(2, 3)(layers.Permute((2, 1, 3))(grid)),
    "time_distributed": lambda grid: layers.TimeDistributed(layers.Dense(3))(grid),
}

PROGRAMS = IMAGES | SEQUENCES
